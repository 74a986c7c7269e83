"""What a user can ask of a credit memo."""

from knockon.workers.operations.options import FIRM, Options


class MemoOptions(Options, frozen=True):
    """Write a firm's credit memo, as one HTML page that prints."""

    firm: str = FIRM
