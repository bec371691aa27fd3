"""Checks on what a program hands to the public API."""

import os
from pathlib import Path

from dubito.errors import DubitoError

AnyPath = str | os.PathLike[str]


def as_path(given: AnyPath) -> Path:
    # Path.expanduser fails on a name that only begins with ~.
    return Path(os.path.expanduser(given))  # noqa: PTH111


def require_type(given: object, kind: type, rule: str) -> None:
    if not isinstance(given, kind):
        raise DubitoError(f"{rule}, not {type(given).__name__}.")
