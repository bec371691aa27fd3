"""Errors whose message is written for the person who will read it."""

from collections.abc import Iterator
from contextlib import contextmanager


class DubitoError(Exception):
    """Something the user can put right. The message says what."""


class UnreadableFileError(DubitoError):
    """A file that cannot be used. The message gives the cause without naming the file."""


class StudyInUseError(DubitoError):
    """Another window or command holds the study's write lock."""


class NotAllowedError(DubitoError):
    """A member's role does not allow it, or their access has been taken away."""


class StorageError(DubitoError):
    """The study could not be read or written, and is unchanged."""


class OfflineError(StorageError):
    """A team's server cannot be reached just now."""


class DamagedStudyError(StorageError):
    """Only a backup can help."""


@contextmanager
def explained_failures() -> Iterator[None]:
    """Turn whatever a decoder or parser raises into a cause that a person can act on."""
    try:
        yield
    except (DubitoError, MemoryError):
        raise
    except FileNotFoundError as error:
        raise UnreadableFileError("The file is not there. Was it moved or renamed?") from error
    except PermissionError as error:
        raise UnreadableFileError("You are not allowed to read it.") from error
    except Exception as error:  # They raise every kind of error on damaged input.
        raise UnreadableFileError(
            "The file is damaged or incomplete. Copy or export it again."
        ) from error
