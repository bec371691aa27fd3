"""A person's choice of the nuclear channel, as it is typed and stored."""

import re
from numbers import Integral

from dubito.errors import DubitoError
from dubito.text import folded

AUTO = "auto"
ALL = "all"
"""What people type for no nuclear channel, so that a model reads the channels as stored."""
MAX_CHOICE_LENGTH = 200


def checked_channel(typed: object) -> str | None:
    """A person's choice as it is stored: a name, a number from 1, `AUTO`, or None for `ALL`."""
    is_number = isinstance(typed, Integral) and not isinstance(typed, bool)
    choice = " ".join(str(typed).split()) if is_number or isinstance(typed, str) else ""
    if not 0 < len(choice) <= MAX_CHOICE_LENGTH or re.fullmatch(r"0|-\d+", choice):
        raise DubitoError("Give the nuclear channel by its name, or by its number from 1.")
    return {AUTO: AUTO, ALL: None}.get(folded(choice), choice)
