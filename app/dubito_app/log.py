"""The log. It says where in the code something failed, and never with what."""

import logging
import threading
import traceback
from logging.handlers import RotatingFileHandler

from dubito.learning.failures import is_out_of_memory
from dubito_app import user_folders

_MAX_BYTES = 1_000_000
_MAX_CAUSES = 10


class _Discreet(logging.Formatter):
    """Messages quote file names and tag values, which may name a patient, and so are left out."""

    def format(self, record: logging.LogRecord) -> str:
        words = record.msg if record.name.startswith("dubito") else f"line {record.lineno}"
        lines = [f"{self.formatTime(record)} {record.levelname} {record.name}: {words}\n"]
        error = record.exc_info[1] if record.exc_info else None
        for _ in range(_MAX_CAUSES):
            if error is not None:
                code = getattr(error, "sqlite_errorname", None) or getattr(error, "errno", None)
                lines.append(f"{type(error).__name__} {code or ''}\n")
                lines += traceback.format_tb(error.__traceback__)
                error = error.__cause__ or error.__context__
        return "".join(lines)


def start() -> None:
    handler = RotatingFileHandler(user_folders.log_path(), "a", _MAX_BYTES, 1, "utf-8", delay=True)
    handler.setFormatter(_Discreet())
    handler.setLevel(logging.WARNING)  # Dask lowers its own loggers' level.
    logging.basicConfig(handlers=[handler])
    logging.raiseExceptions = False  # A log that cannot be written must not get in the way.
    threading.excepthook = lambda failure: unexpected(failure.exc_value)


def unexpected(error: BaseException | None) -> str:
    """Log it, and return what to tell the user."""
    logging.getLogger(__name__).error("Unexpected error", exc_info=error)
    if isinstance(error, ModuleNotFoundError) and error.name == "highdicom":
        from dubito_app.doctor import LACKS_HIGHDICOM

        return LACKS_HIGHDICOM
    if error is not None and is_out_of_memory(error):
        return (
            "The computer or its graphics card ran out of memory. What you had finished is saved. "
            "Close other programs, or choose the processor, and try again."
        )
    path = user_folders.log_path()
    return f"That did not work. What you had finished is saved. Details are in “{path}”."
