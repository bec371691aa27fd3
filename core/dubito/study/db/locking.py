"""The lock that admits one writer to a study."""

from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from dubito.errors import StudyInUseError


def write_lock(folder: Path) -> BaseFileLock:
    """An operating-system lock, which ends with its process however that ends."""
    lock = FileLock(folder / "study.lock", timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise StudyInUseError(
            "This study is open in another Dubito window or command. Close that first."
        ) from error
    except OSError as error:
        raise StudyInUseError(
            f"The study's folder cannot be written to: {error.strerror}."
        ) from error
    return lock
