"""Comparing and checking what people have typed, and wording a count."""

import unicodedata

from dubito.errors import DubitoError

MAX_COMMENT = 2000


def folded(text: str) -> str:
    """The same for spellings that differ only in case, spacing, encoding or unseen characters."""
    spaced = " ".join(unicodedata.normalize("NFKC", text).split())
    return "".join(c for c in spaced if unicodedata.category(c) not in ("Cc", "Cf")).casefold()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def checked_comment(text: str) -> str:
    if len(text) > MAX_COMMENT:
        raise DubitoError(f"A comment has at most {MAX_COMMENT:,} characters.")
    return text.strip()
