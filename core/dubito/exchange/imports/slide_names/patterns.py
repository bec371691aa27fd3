"""Patterns such as “{patient}_{block}_{marker}”, which say how the names of files are made."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import PurePath

from dubito.errors import DubitoError
from dubito.exchange.imports.slide_names import words
from dubito.exchange.imports.slide_names.words import BLOCK, H_AND_E
from dubito.exchange.names import file_stem
from dubito.quantify.markers import MAX_MARKER_LETTERS
from dubito.study.cases.assignments import MAX_PATIENT_LETTERS, Assignment
from dubito.study.splits.splits import known_patient

PATIENT, MARKER, ANY_BLOCK, FIELD, ANYTHING = "{patient}", "{marker}", "{block}", "{field}", "*"
NOT_STAINED, CONTROL = "H&E is not scored", "Control slide"
HYBRIDISED = "In situ hybridisation is not scored"
MAX_PATTERNS = 20
_MAX_PARTS = 12
_PARTS = re.compile(r"(\{[^{}]*\}|\*+)")
_STAND_IN = "\0"
"""It takes the place of a marker, which may be spelt with separators."""
_SUFFIX = re.compile(r"(?:\.ome)?\.(?:png|jpe?g|tiff?|bmp|dcm|svs|ndpi|mrxs|scn|czi)$", re.I)


@dataclass(frozen=True)
class NamePattern:
    text: str
    expression: re.Pattern[str]

    @property
    def levels(self) -> int:
        """The file's name, and so many less one of the folders above it."""
        return self.text.count("/") + 1

    def read(self, path: PurePath, depth: int = 0) -> Assignment | None:
        """The patient, marker and part. None if the name does not fit, or fits in two ways.

        Only the `depth` folders that were added with the file may name an unknown marker.
        """
        name = tail_of(path, self.levels)
        may_be_unknown = self.text.partition(MARKER)[2].count("/") <= depth
        if MARKER not in self.text:
            found = {self._matched(name, "")}
        else:
            found = {
                self._matched(name[:start] + _STAND_IN + name[end:], marker)
                for start, end, marker in words.markers_in(name)
                or (_possible_markers(name) if may_be_unknown else [])
            }
        found.discard(None)
        return found.pop() if len(found) == 1 else None

    def _matched(self, name: str, marker: str) -> Assignment | None:
        if not (match := self.expression.fullmatch(name)):
            return None
        groups = match.groupdict()
        if not all(words.is_detail(groups[group]) for group in groups if "field" in group):
            return None
        spans = [match.span(group) for group in groups if "patient" in group]
        patient = name[slice(*spans[0])] if spans else ""
        for (_, last), (start, end) in pairwise(spans):
            between = name[last:start]
            patient += (between if between in ("-", "_", ".") else " ") + name[start:end]
        patient = patient.strip(" -_.")
        blocks = [groups[group] for group in groups if "block" in group]
        blocks += [words.block_at_start(groups[group]) for group in groups if "field" in group]
        part = words.part_of(next(filter(None, blocks), ""))
        return (
            None if len(patient) > MAX_PATIENT_LETTERS else Assignment(patient, marker, part=part)
        )


@lru_cache(maxsize=256)
def parsed(pattern: str) -> NamePattern:
    """Each part takes as little as it can. Details after a last {marker} need no “*”."""
    text = _SUFFIX.sub("", pattern.strip().replace("\\", "/"))
    parts = _PARTS.split(text)
    parts[1::2] = [part.lower().replace("accession", "patient") for part in parts[1::2]]
    text, expression = "".join(parts), ""
    for number, part in enumerate(parts):
        if part == PATIENT:
            expression += f"(?P<patient{number}>[^/{_STAND_IN}]+?)"
        elif part == FIELD:
            expression += f"(?P<field{number}>[^/{_STAND_IN}]*?)"
        elif part.startswith(ANYTHING):
            expression += f"[^/{_STAND_IN}]*?"
        elif part in (MARKER, ANY_BLOCK):
            expression += _STAND_IN if part == MARKER else f"(?P<block{number}>{BLOCK})"
        elif "{" in part or "}" in part:
            raise DubitoError(
                f"A pattern may hold {PATIENT}, {MARKER}, {ANY_BLOCK}, {FIELD} and {ANYTHING}, "
                f"but not “{part}”."
            )
        else:
            expression += " +".join(map(re.escape, re.split(" +", part)))
    if not (PATIENT in text or MARKER in text) or text.count(MARKER) > 1:
        raise DubitoError(
            f"A pattern needs {PATIENT}, one {MARKER}, or both, as in {PATIENT}_{MARKER}."
        )
    if len(parts) // 2 > _MAX_PARTS or re.search(r"(\{patient\}|\{field\}|\*(?!\*)){2}", text):
        raise DubitoError(
            f"A pattern has at most {_MAX_PARTS} parts, with a sign such as _ between {PATIENT} "
            f"and {ANYTHING}."
        )
    details = "(?P<field>[^/]*)" if text.endswith(MARKER) else ""
    return NamePattern(text, re.compile(expression + details, re.IGNORECASE))


def checked_patterns(patterns: Iterable[str]) -> list[str]:
    tidy = list(dict.fromkeys(parsed(pattern).text for pattern in patterns if pattern.strip()))
    if len(tidy) > MAX_PATTERNS:
        raise DubitoError(f"A study has at most {MAX_PATTERNS} patterns of names.")
    return tidy


def read_name(path: PurePath, patterns: Sequence[str], depth: int = 0) -> Assignment:
    """By the first pattern that fits. H&E and controls are known even if none does."""
    if not patterns:
        return Assignment()
    readings = (parsed(pattern).read(path, depth) for pattern in patterns)
    read = next(filter(None, readings), Assignment())
    patient, marker, name = read.patient, read.marker, tail_of(path, 1)
    if not marker and [word.text for word in words.markers_in(name)] == [H_AND_E]:
        marker = H_AND_E
    if words.is_control(patient) or not known_patient(patient):
        patient = ""
    folder = path.parent.name
    is_control = words.is_control(name) or (words.is_control(folder) and words.is_detail(folder))
    left_out = CONTROL if is_control else reason_to_leave_out(marker)
    if marker == "HER2" and words.is_hybridisation(name):
        left_out = HYBRIDISED
    return Assignment(patient, marker, left_out, read.part if patient else "")


def reason_to_leave_out(marker: str) -> str | None:
    if words.is_control(marker):
        return CONTROL
    if words.is_hybridisation(marker):
        return HYBRIDISED
    return NOT_STAINED if words.is_h_and_e(marker) else None


def tail_of(path: PurePath, levels: int) -> str:
    """So many of a path's last names, with no suffix."""
    stem = re.sub(r"(?i)\.ome$", "", file_stem(path.name))
    return "/".join((*path.parts[1:-1], stem)[-levels:])


def _possible_markers(name: str) -> list[words.Word]:
    """For a marker that Dubito does not know."""
    return [
        word
        for word in words.words_in(name)
        if word.text[0].isalpha() and len(word.text) <= MAX_MARKER_LETTERS
        if not words.is_detail(word.text)
    ]
