"""Orders for the jobs that change a portfolio's facts."""

import base64
import re
import textwrap
from collections.abc import Mapping

from pydantic import BaseModel

from knockon.graphstore import portfolios
from knockon.graphstore.facts import undoing
from knockon.graphstore.results.audit import Action, Decision
from knockon.portfolio.errors import InputError
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.data.options import LoadOptions, UndoOptions
from knockon.workers.runtime.broker import QUICK_QUEUE
from knockon.workers.runtime.cluster import Order

LONGEST_FILE_NAME_BYTES = 255


class UploadRequest(LoadOptions, frozen=True):
    by: str | None = None


class UndoRequest(BaseModel, frozen=True):
    revision: int
    decision: Decision


def undo(caller: Caller, options: UndoOptions) -> Order:
    """It takes its turn among the portfolio's uploads."""
    undoing.check(caller.portfolio, options.revision)
    decision = Decision(action=Action.LOAD_UNDONE, by=caller.by, reason=options.reason)
    request, name = UndoRequest(revision=options.revision, decision=decision), caller.portfolio.name
    return Order("undo", name, request, QUICK_QUEUE, series=f"load {name}")


def upload(
    name: str, files: Mapping[str, bytes], options: LoadOptions, by: str | None = None
) -> Order:
    """Several files are read as a folder would be. A portfolio's uploads load in their order."""
    portfolios.check_name(name)
    inputs = {_stored_name(file): content for file, content in files.items()}
    request = UploadRequest(**dict(options), by=by)
    return Order("load", name, request, QUICK_QUEUE, inputs, series=f"load {name}")


def check_file_name(name: str) -> None:
    plain = name.strip(". ") and not re.search(r"[\x00-\x1f/\\]", name)
    if not plain or len(name.encode()) > LONGEST_FILE_NAME_BYTES:
        raise InputError(f"{name[:60]!r} cannot be a file's name. Rename the file.")


def _stored_name(name: str) -> str:
    """In base 32, since a model store may read characters such as * and ? as patterns."""
    check_file_name(name)
    return "/".join(textwrap.wrap(base64.b32hexencode(name.encode()).decode(), 200))


def own_name(stored: str) -> str:
    return base64.b32hexdecode(stored.replace("/", "")).decode()
