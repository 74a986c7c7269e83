"""What a user can ask of an explanation."""

from datetime import date

from knockon.workers.operations.options import AS_OF, DEVICE, FIRM, MODEL_OR_ACTIVE, Options, option


class ExplainOptions(Options, frozen=True):
    """Explain a firm's PD: its reasons, its network, and what would change it."""

    firm: str = FIRM
    model: str | None = MODEL_OR_ACTIVE
    as_of: date | None = AS_OF
    what_if: dict[str, str | float] = option(
        {}, "Score the firm with this value: 1,200 or 2.5m or +20%.", metavar="COLUMN=VALUE"
    )
    without: tuple[str, ...] = option((), "Score the firm without this counterparty.", metavar="ID")
    device: str = DEVICE


class WeightsOptions(Options, frozen=True):
    """Show what an ametaw model relies on, overall and by group, and which labels it doubts."""

    model: str = option("ametaw", "An ametaw model, by id or name.", "model")
    by: str | None = option(None, "Group by this column. By default, the region.", metavar="COLUMN")
    rows: int = option(1000, "About how many rows to compute SHAP values for.", ge=100, le=20_000)
    device: str = DEVICE
