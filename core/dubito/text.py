"""Comparing what people have typed."""

import unicodedata


def folded(text: str) -> str:
    """The same for spellings that differ only in case, spacing, encoding or unseen characters."""
    spaced = " ".join(unicodedata.normalize("NFKC", text).split())
    return "".join(c for c in spaced if unicodedata.category(c) not in ("Cc", "Cf")).casefold()
