"""Stopping the server without alarm."""

import asyncio
import logging


def is_no_cut_request(record: logging.LogRecord) -> bool:
    """A log's filter. A page that follows a job is cut off at a stop, and that is no fault."""
    is_cancelled = (record.exc_info or [None])[0] is asyncio.CancelledError
    return not (is_cancelled or "timeout graceful shutdown exceeded" in str(record.msg))
