"""Fonts for letters that the report's own lacks, from among those that this computer has."""

import logging
import re
import unicodedata
from contextlib import suppress
from functools import cache

import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.table import Table
from matplotlib.text import Text

NO_FONT = (
    "This computer has no font for some letters, so their Unicode numbers stand in brackets.\n"
    "Install a font for that language, start Dubito again, and save this report again."
)
_OWN_FAMILY = "DejaVu Sans"
"""It comes with matplotlib."""
_SPELLED = re.compile(r"\[U\+[0-9A-F]{4}")
_WITHOUT_LETTERS = re.compile(r"last ?resort|blank|notdef|emoji|^cm|^STIX(Size|Non)", re.IGNORECASE)
"""Fonts that claim letters but draw boxes, colour pictures or parts of formulas."""

# It warns whenever a fallback font has no bold face.
logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)


def printable(words: str, weight: str | int = "normal") -> str:
    """With each letter that no font has as its number, so that two names never look alike."""
    return "".join(
        letter if _family_of(letter, weight) else _spelled(letter)
        for letter in unicodedata.normalize("NFC", words)
    )


def choose_fonts(figure: Figure) -> None:
    """Call it when a figure is complete. If a letter cannot be shown, the figure says why."""
    cells = [cell for table in figure.findobj(Table) for cell in table.get_celld().values()]
    texts = [*figure.findobj(Text), *(cell.get_text() for cell in cells)]
    for text in texts:
        weight = text.get_fontweight()
        words = printable(text.get_text(), weight)
        # A line that starts with an Arabic or Hebrew name is still an English one.
        if any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in words):
            words = f"\N{LEFT-TO-RIGHT MARK}{words}"
        text.set_text(words)
        families = (_family_of(letter, weight) or _OWN_FAMILY for letter in words)
        text.set_fontfamily(list(dict.fromkeys([_OWN_FAMILY, *families])))
    if any(_SPELLED.search(text.get_text()) for text in texts):
        above_footer = None if figure.get_layout_engine() else 0.035
        figure.supxlabel(NO_FONT, y=above_footer, size=7, color="#d55e00")


@cache
def advance(letter: str, weight: str) -> float:
    """How wide a printable letter is, as a share of the font's size."""
    family = _family_of(letter, weight) or _OWN_FAMILY
    wanted = font_manager.FontProperties(family=[family], weight=weight)
    font = font_manager.get_font(font_manager.findfont(wanted))
    font.set_size(100, 72)
    return font.load_char(ord(letter)).linearHoriAdvance / 65536 / 100


def _spelled(letter: str) -> str:
    category = unicodedata.category(letter)
    if letter.isspace():
        return " "
    is_invisible = category in ("Cc", "Cf") or "VARIATION SELECTOR" in unicodedata.name(letter, "")
    return "" if is_invisible else f"[U+{ord(letter):04X}]"


@cache
def _family_of(letter: str, weight: str | int) -> str | None:
    if letter == "\n" or ord(letter) in _letters(_OWN_FAMILY, weight):
        return _OWN_FAMILY
    return next((name for name in _families() if ord(letter) in _letters(name, weight)), None)


@cache
def _families() -> list[str]:
    """Sans-serif ones first, and of those Noto’s, whose scripts match each other."""
    manager = font_manager.fontManager
    # matplotlib lists the fonts only when it first runs, and misses any installed since.
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError, ValueError):  # Damaged, or made of bitmaps.
            manager.addfont(path)
    names = {font.name for font in manager.ttflist if not _WITHOUT_LETTERS.search(font.name)}
    return sorted(
        names, key=lambda name: ("Sans" not in name, "Mono" in name, "Noto" not in name, name)
    )


@cache
def _letters(family: str, weight: str | int) -> np.ndarray:
    """The code points of the face that matplotlib would draw with."""
    wanted = font_manager.FontProperties(family=[family], weight=weight)
    try:
        path = font_manager.findfont(wanted, fallback_to_default=False, rebuild_if_missing=False)
        return np.fromiter(font_manager.get_font(path).get_charmap(), np.int32)
    except (OSError, RuntimeError, ValueError):  # It has been removed, or is damaged.
        return np.empty(0, np.int32)
