"""Proposing patterns from the names themselves, or from the words that a person points at.

Where a word may or may not belong to the patient, it is kept. That can part one patient's slides,
which a person sees at once, but it does not join two patients.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path, PurePath

from dubito.exchange.imports.slide_names import words
from dubito.exchange.imports.slide_names.patterns import (
    ANY_BLOCK,
    ANYTHING,
    FIELD,
    MARKER,
    MAX_PATTERNS,
    PATIENT,
    parsed,
    tail_of,
)
from dubito.exchange.imports.slide_names.words import BLOCK, Word
from dubito.study.cases.assignments import Assignment
from dubito.text import folded

LEVELS = 3
_SIGNS = " -_.()[],+"
_DIGITS_OF_ACCESSION = 5


def proposed_patterns(depths: Mapping[Path, int]) -> list[str]:
    """`depths` says how far each file lies below the folder that was added."""
    options = {path: list(_options(path, depth)) for path, depth in depths.items()}
    folders = defaultdict(set)
    for path, each in options.items():
        for pattern in each:
            read = parsed(pattern).read(path) or Assignment()
            if _digits(read.patient) < _DIGITS_OF_ACCESSION:
                folders[pattern, (folded(read.patient), read.marker)].add(path.parent)
    # Two folders that both hold “7_ER” may well be two patients.
    doubtful = {p for (p, _), found in folders.items() if len(found) > 1 and "/" not in p}
    chosen = Counter(
        next((pattern for pattern in each if pattern not in doubtful), "")
        for each in options.values()
    )
    usual = [pattern for pattern, _ in chosen.most_common(MAX_PATTERNS) if pattern]
    return sorted(usual, key=lambda pattern: (-pattern.count("/"), -pattern.count("{")))


def pattern_of(name: str, patient: Collection[Word], marker: Word | None) -> str:
    """The one by which these words of a name are the patient, and that word the marker."""
    pieces: list[str] = []
    last = 0
    for word in words_to_choose(name, marker):
        part = MARKER if word == marker else PATIENT if word in patient else ANYTHING
        is_block = pieces and pieces[-1].endswith(PATIENT) and words.part_of(word.text)
        part = ANY_BLOCK if part == ANYTHING and is_block else part
        between = re.sub(r"[{}*]", "", name[last : word.start])
        pieces.append(between + part)
        last = word.end
    pattern = "".join(pieces) + ANYTHING * (last < len(name) and pieces[-1][-1] != ANYTHING)
    levels = [re.sub(r"\*[^{]*\*$", "*", level) for level in pattern.split("/")]
    if levels[-1] == ANYTHING and words.is_detail(name.rpartition("/")[2]):
        levels[-1] = FIELD
    while len(levels) > 1 and "{" not in levels[0]:
        del levels[0]
    return "/".join(map(_joined_patient, levels))


def words_to_choose(name: str, marker: Word | None) -> list[Word]:
    """A marker such as Ki-67 is one word."""
    if marker is None:
        return words.words_in(name)
    blanked = name[: marker.start] + " " * (marker.end - marker.start) + name[marker.end :]
    return sorted([*words.words_in(blanked), marker])


def _joined_patient(level: str) -> str:
    """One {patient} spans several words, unless the sign between them also ends it."""
    run = r"\{patient\}(?:[^{*]+\{patient\})+(?=(.?))"

    def joined(found: re.Match[str]) -> str:
        is_open = bool(found[1]) and found[1] in found[0].replace(PATIENT, "")
        return found[0] if is_open else PATIENT

    return re.sub(run, joined, level)


def _options(path: PurePath, depth: int) -> Iterator[str]:
    """The likeliest first, of those that fit the name."""
    levels = tail_of(path, LEVELS).split("/")[::-1]
    own = next((k for k, name in enumerate(levels) if words.markers_in(name)), None)
    if own is None or own > depth + 1 or words.is_control(levels[0]):
        return
    name, marker = levels[own], words.markers_in(levels[own])[-1]
    head, tail = name[: marker.start], name[marker.end :]
    if any(word.start for word in words.markers_in(head)) or set("{}*") & set(name):
        return
    around = ANYTHING * bool(head) + MARKER + ANYTHING * bool(tail)
    alone = FIELD * bool(head) + MARKER + FIELD * bool(tail)
    below = f"/{FIELD}" * own
    options = []
    if own and not words.is_detail(levels[0]):
        options.append(f"{around}{f'/{ANYTHING}' * (own - 1)}/{PATIENT}")
    elif own == 2:
        options.append(f"{around}/{PATIENT}/{FIELD}")
    else:
        above = levels[own + 1] if own + 1 < len(levels) else ""
        is_block = words.part_of(head.strip(_SIGNS)) and _digits(above) >= _DIGITS_OF_ACCESSION
        if not is_block and (within := _within_name(head, tail)):
            options.append(within + FIELD * bool(own and tail and within.endswith(MARKER)) + below)
        if words.part_of(above) and len(levels) > own + 2 and own + 1 < depth:
            options.append(f"{PATIENT}/{ANY_BLOCK}/{alone}{below}")
        if above and (own < depth or _digits(above)):
            options.append(f"{PATIENT}/{alone}{below}")
        options.append(alone + below)
    yield from (pattern for pattern in options if parsed(pattern).read(path))


def _within_name(head: str, tail: str) -> str | None:
    """From what stands before and after the marker."""
    before, after = head.rstrip(_SIGNS), tail.lstrip(_SIGNS)
    left, right = head[len(before) :], tail[: len(tail) - len(after)]
    if not before:
        return head + MARKER + right + _patient(after) if _names_patient(after) else None
    if not _names_patient(before):
        return None
    # In “Breast_ER_7”, it may be the 7 that tells the patients apart.
    if words.is_detail(tail) and (_digits(before) or not re.search(r"(?i)\d(?![\dx])", tail)):
        return _patient(before) + left + MARKER
    return PATIENT + left + MARKER + right + PATIENT


def _patient(text: str) -> str:
    found = re.fullmatch(rf"(.+?)([-_ .]+){BLOCK}", text)
    has_block = found is not None and _digits(found[1]) >= _DIGITS_OF_ACCESSION
    return PATIENT + found[2] + ANY_BLOCK if found and has_block else PATIENT


def _names_patient(text: str) -> bool:
    """A bare number may, though the number of a field does not."""
    return bool(text) and not (words.is_detail(text) and re.search(r"[^\W\d_]{2}", text))


def _digits(text: str) -> int:
    return sum(map(str.isdigit, text))
