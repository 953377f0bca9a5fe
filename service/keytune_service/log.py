"""The service's log, which a person's text must never reach."""

import logging
import traceback

_logger = logging.getLogger("keytune")


def log_unexpected(doing: str, error: BaseException) -> None:
    """The error's type and traceback, but not its message, which may quote the text."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    _logger.error("Unexpected %s while %s:\n%s", type(error).__name__, doing, frames)
