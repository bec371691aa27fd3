"""The words that laboratories put into the names of slides."""

import re
from typing import NamedTuple

from dubito.quantify.markers import known_marker, with_its_antibody
from dubito.text import folded

H_AND_E = "H&E"
BLOCK = r"(?:[A-H](?:[1-9]\d?)?|[1-9][A-H])(?:-\d\d?)?"
"""Of a specimen, as in A, A1, 2B or A1-3."""

_H_AND_E = re.compile(r"h(?:and|n|u)?e|hes|ha?ematoxylin(?:and)?eosin")
_OTHER_MARKERS = re.compile(
    r"ar|p(?:16|40|53|57|63)|c[dk]\d{1,3}a?|pdl1|ecad(?:herin)?|gata3|sox10|ttf1|pax[58]|mlh1"
    r"|msh[26]|pms2|bcl[26]|egfr|sma|phh3|cyclind1"
)
_CONTROL = r"(?:pos|neg|positive|negative)?(?:controls?|ctrl|ctl|kontrolle|isotype)"
_ISH = r"(?:[cfs]|dd?)?ish"
_FIELD = r"fields?|fov|hpf|roi|area|region|tile|image|img|photo|pic|snap|scan|rescan|slide|level"
_DETAIL = (
    rf"\d+x|x\d+|\d{{1,3}}|{BLOCK}|(?:{_FIELD}|f|l)[-_ ]?\d*|{_CONTROL}\d*|{_ISH}"
    rf"|(?:pos|neg|positive|negative)[-_ ]{_CONTROL}\d*"
    r"|ihc|dab|copy|repeat|hotspot|\d{4}-\d\d-\d\d"
)
_CLONE = re.compile(r" ?\([^()/]{1,12}\)|[-_ ]\d*[^\W\d_][^\W_]*")
"""A bare number after a marker is left to be a patient or a field."""
_MAX_PIECES = 4
"""Of one marker, as in c-erb-B-2."""


class Word(NamedTuple):
    start: int
    end: int
    text: str


def words_in(name: str) -> list[Word]:
    return [Word(*found.span(), found[0]) for found in re.finditer(r"[^\W_]+", name)]


def is_h_and_e(marker: str) -> bool:
    return bool(_H_AND_E.fullmatch(_bare(marker)))


def is_control(name: str) -> bool:
    return any(re.fullmatch(rf"{_CONTROL}\d*", folded(word.text)) for word in words_in(name))


def is_hybridisation(name: str) -> bool:
    return any(re.fullmatch(_ISH, folded(word.text)) for word in words_in(name))


def is_detail(text: str) -> bool:
    """Whether it holds only such things as a magnification, a block or the number of a field."""
    rest = re.sub(rf"(?<![^\W_])(?:{_DETAIL})(?![^\W_])", "", text, flags=re.IGNORECASE)
    return not words_in(rest)


def part_of(block: str) -> str:
    """A of A1, and 2 of 2B. Empty for a lone small letter and for F1, which number fields."""
    found = re.fullmatch(r"([A-H])|([A-EGHa-egh])[1-9]\d?|([1-9])[A-Ha-h]", block.partition("-")[0])
    return "".join(found.groups("")).upper() if found else ""


def block_at_start(details: str) -> str:
    """One such as A1, if it is the first word. There, a lone or small letter numbers a field."""
    first = next((word.text for word in words_in(details)), "")
    return first if len(first) > 1 and first.isupper() and part_of(first) else ""


def markers_in(name: str) -> list[Word]:
    """Each with the marker's own name. P16 may be a patient, so rarer markers give way."""
    pieces = [found.span() for found in re.finditer(r"[^\W\d_]+|\d+", name)]
    usual, rarer, taken = [], [], 0
    for first, (start, _) in enumerate(pieces):
        if start < taken or (start and name[start - 1].isalpha()):
            continue
        for _, end in reversed(pieces[first : first + _MAX_PIECES]):
            text = name[start:end]
            if "/" in text or name[end : end + 1].isalnum():
                continue
            if marker := known_marker(text) or (is_h_and_e(text) and H_AND_E):
                clone = _CLONE.match(name, end)
                if clone and with_its_antibody(text + clone[0]) and not is_detail(clone[0]):
                    end += clone.end()
                usual.append(Word(start, taken := end, marker))
                break
            if _OTHER_MARKERS.fullmatch(_bare(text)):
                rarer.append(Word(start, end, text))
                break
    return usual or rarer


def _bare(text: str) -> str:
    return re.sub(r"[\W_]", "", folded(text))
