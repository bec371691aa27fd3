"""Errors whose message is written for the person who will read it."""


class DubitoError(Exception):
    """Something the user can put right. The message says what."""


class UnreadableFileError(DubitoError):
    """A file that cannot be used. The message gives the cause without naming the file."""


class StudyInUseError(DubitoError):
    """Another window or command holds the study's write lock."""


class StorageError(DubitoError):
    """The study could not be read or written, and is unchanged."""
