"""Working out what each value of a mask means, or that it cannot be known.

Masks that are imported together are evidence about one another.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import scipy

from dubito.editing.raster import BACKGROUND, UNPAINTED
from dubito.exchange.imports import class_mapping
from dubito.exchange.imports.class_mapping import ANY, LEFT_OUT
from dubito.exchange.masks.files import TRANSPARENT, MaskPicture
from dubito.study.classes import Classes

Meaning = dict[int, int | None]
"""For each code of a mask: a class id, BACKGROUND or LEFT_OUT, or None if a person must say."""

_BLACK, _WHITE, _LOWEST_OF_VIRIDIS = 0x000000, 0xFFFFFF, 0x440154
_VOID_VALUES = 255, 65535
_SURROUNDING = 0.9
"""A code that holds this much of the masks' edges, and most of their area, lies around the rest."""
_SURROUNDING_ISLANDS = 0.7
_MOSTLY, _NEARLY_ALL = 0.6, 0.8
_ENOUGH_TO_OUTVOTE = 5
FEW_CODES = 8
"""A mask with more numbers its objects."""


@dataclass(frozen=True)
class MaskSummary:
    """All that a decision needs of a mask, so that thousands fit in memory."""

    is_colour: bool
    area: dict[int, float]
    edge: dict[int, float]
    """Each code's share of the pixels, and of those at the picture's edge."""
    rims: frozenset[int] = frozenset()
    """The codes that enclose the other marks."""
    has_islands: bool = False
    """Whether its usual background lies in many more pieces than its commonest code."""
    names: Mapping[int, str] = field(default_factory=dict)
    is_exact: bool = False
    """Whether its format fixes that 0, and only 0, is background."""
    counts_from_one: bool = False
    """Whether its program numbers the background like any class, as ilastik does."""
    has_blurred_rim: bool = False
    """Whether a line of a lower value runs around the marks, as resizing leaves it."""

    def key(self, code: int) -> str:
        """What a person calls the code."""
        if code == TRANSPARENT:
            return "transparent"
        return self.names.get(code) or (f"#{code:06x}" if self.is_colour else str(code))

    @property
    def usual_background(self) -> int | None:
        usual = (_LOWEST_OF_VIRIDIS, _BLACK, _WHITE) if self.is_colour else (0,)
        return next((code for code in (TRANSPARENT, *usual) if code in self.area), None)

    @property
    def style(self) -> tuple[bool, int | None, int | None]:
        """Masks of one style were most likely made in one way."""
        usual = self.usual_background
        marks = [code for code in self.area if code != usual]
        is_binary = usual is not None and len(marks) == 1
        return self.is_colour, usual, marks[0] if is_binary else None


def summarise(mask: MaskPicture, names: Mapping[int, str], is_exact: bool) -> MaskSummary:
    codes = mask.codes
    sides = codes[:, 0], codes[:, -1], codes[:, :, 0], codes[:, :, -1]
    area = _shares(codes)
    edge = dict.fromkeys(area, 0.0) | _shares(np.concatenate([side.ravel() for side in sides]))
    plain = MaskSummary(mask.is_colour, area, edge, names=names, is_exact=is_exact)
    usual = plain.usual_background
    if is_exact or usual is None:
        return plain
    marks = [code for code in area if code != usual]
    suspects = marks if len(area) == 3 else [code for code in marks if code in _VOID_VALUES]
    lengths = {code: _enclosure(codes, code, usual) for code in suspects if len(marks) > 1}
    rims = frozenset(code for code, length in lengths.items() if length)
    lowest = min(marks, default=0)
    is_blurred = (
        lowest in rims and not mask.is_colour and area[lowest] * codes.size < 1.3 * lengths[lowest]
    )
    commonest = max(area, key=area.__getitem__)
    has_islands = commonest != usual and _pieces(codes == usual) > 2 * _pieces(codes == commonest)
    return replace(plain, rims=rims, has_islands=has_islands, has_blurred_rim=is_blurred)


def _shares(codes: np.ndarray) -> dict[int, float]:
    flat = codes.ravel()
    # A mask has long runs, so this sorts far fewer values than it has pixels.
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    present, inverse = np.unique(flat[starts], return_inverse=True)
    shares = np.bincount(inverse, np.diff(starts, append=len(flat))) / len(flat)
    pairs = zip(present.tolist(), shares.tolist(), strict=True)
    return {code: share for code, share in pairs if code != UNPAINTED}


def _pieces(inside: np.ndarray) -> int:
    return scipy.ndimage.label(inside)[1]


def _enclosure(codes: np.ndarray, rim: int, background: int) -> int:
    """The length of its border with the other marks, if they have little with the background."""
    borders: Counter[int] = Counter()
    for plane in (codes, codes.swapaxes(1, 2)):
        left, right = plane[..., :-1], plane[..., 1:]
        differs = left != right
        pairs = np.stack([left[differs], right[differs]])
        has_mark = ~np.isin(pairs, (rim, background)).all(axis=0)
        for code in (rim, background):
            borders[code] += int((has_mark & (pairs == code).any(axis=0)).sum())
    return borders[rim] if borders[rim] > 2 * borders[background] else 0


def meanings(
    masks: Sequence[MaskSummary],
    classes: Classes,
    given: Mapping[str, int],
    names: Mapping[str, int],
) -> list[Meaning]:
    """`given` is what a person has said, and `names` are the targets of the masks' own names."""
    reader = _Reader(masks, classes, given, names)
    found = [reader.meaning(mask) for mask in masks]
    # A mask of one code has no evidence of its own.
    elsewhere: dict[tuple[bool, int], set[int | None]] = defaultdict(set)
    for mask, meaning in zip(masks, found, strict=True):
        for code, target in meaning.items() if len(mask.area) > 1 else ():
            elsewhere[_as_colour_or_number(mask, code)].add(target)
    for mask, meaning in zip(masks, found, strict=True):
        if len(mask.area) == 1 and not mask.is_exact and not mask.names:
            (code,) = mask.area
            if targets := elsewhere[_as_colour_or_number(mask, code)] | (
                elsewhere[True, _WHITE] if code == 255 else set()
            ):
                meaning[code] = targets.pop() if len(targets) == 1 else None
            meaning[code] = class_mapping.stated([mask.key(code)], given).get(
                mask.key(code), meaning[code]
            )
    return found


def _as_colour_or_number(mask: MaskSummary, code: int) -> tuple[bool, int]:
    return mask.is_colour and code != _BLACK, code


class _Reader:
    def __init__(
        self,
        masks: Sequence[MaskSummary],
        classes: Classes,
        given: Mapping[str, int],
        names: Mapping[str, int],
    ) -> None:
        self._classes, self._given, self._names = classes, given, names
        self._only_class = classes.rows[0].id if len(classes.rows) == 1 else None
        self._colours = {int(c.colour[1:], 16): c.id for c in classes.current}
        self._styles: dict[tuple[bool, int | None, int | None], list[MaskSummary]] = defaultdict(
            list
        )
        for mask in masks:
            if not mask.is_exact and len(mask.area) > 1:
                self._styles[mask.style].append(mask)
        self._around = {style: _surrounding(alike) for style, alike in self._styles.items()}
        numbered = [m for alike in self._styles.values() for m in alike if not m.is_colour]
        self._count_from_zero = 2 * sum(0 in mask.area for mask in numbered) >= len(numbered)
        self._all_alike = len({code for mask in masks for code in mask.area}) == 2
        self._highest = max((max(mask.area) for mask in numbered), default=0)
        plain = sum(max(mask.area) in _VOID_VALUES and len(mask.area) == 2 for mask in numbered)
        counting = [mask for mask in numbered if 1 in mask.area]
        has_void = any(self._void_of(mask) for mask in counting)
        self._highest_is_void = has_void and (len(counting) > plain or not self._only_class)

    def meaning(self, mask: MaskSummary) -> Meaning:
        keys = {code: mask.key(code) for code in mask.area}
        stated = class_mapping.stated(keys.values(), self._given)
        told = {code: stated[key] for code, key in keys.items() if key in stated}
        if mask.names or mask.is_exact:
            known = {code: self._names.get(name) for code, name in mask.names.items()}
            rest = self._given.get(ANY, None if mask.names else self._only_class)
            return {c: known.get(c, BACKGROUND if c == 0 else rest) for c in mask.area} | told
        background, doubtful = self._background(mask)
        void = self._void_of(mask)
        found: Meaning = {}
        for code in mask.area:
            if code == background:
                found[code] = None if code in doubtful else BACKGROUND
            elif code == void and (code in mask.rims or not self._only_class):
                found[code] = LEFT_OUT
            elif code in doubtful or code == void or self._is_doubtful_mark(mask, code):
                found[code] = None if code in doubtful else self._given.get(ANY)
            else:
                found[code] = self._given.get(ANY, self._class_of(mask, code))
        return self._completed(mask, found, told)

    def _completed(self, mask: MaskSummary, found: Meaning, told: Mapping[int, int]) -> Meaning:
        """What a person says of one code may settle the others."""
        rest = [code for code in found if code not in told]
        is_either_or = len(found) == 2 and len(rest) == 1
        if self._only_class and is_either_or and (self._all_alike or found[rest[0]] is None):
            (target,) = told.values()
            if target != LEFT_OUT:
                other = self._given.get(ANY, self._only_class)
                found[rest[0]] = other if target == BACKGROUND else BACKGROUND
        elif BACKGROUND in told.values():
            for code in rest:
                if found[code] is None:
                    only_class = None if code in mask.rims else self._only_class
                    found[code] = self._given.get(ANY, only_class)
        elif ANY in self._given:
            usual = mask.usual_background
            for code in rest:
                if found[code] is None and (told or usual is not None):
                    found[code] = BACKGROUND if code == usual else self._given[ANY]
        return {**found, **told}

    def _background(self, mask: MaskSummary) -> tuple[int | None, set[int]]:
        """The code that is background, if any, and the codes of which that cannot be said."""
        usual, every = mask.usual_background, set(mask.area)
        if len(every) == 1:
            is_clear = usual in (0, _LOWEST_OF_VIRIDIS) or (not mask.is_colour and max(every) < 255)
            return usual, set() if is_clear else every
        if usual == TRANSPARENT:
            return usual, {_BLACK} & every
        around = self._around[mask.style]
        if usual is not None:
            if around in (None, usual) and len(self._styles[mask.style]) < _ENOUGH_TO_OUTVOTE:
                around = _surrounding([mask])
            # With several classes, one of them may well fill the picture.
            is_class = not self._only_class and around and self._class_of(mask, around)
            is_inverted = around in every and around != usual and not is_class
            return usual, {usual, around or 0} if is_inverted else set()
        if mask.is_colour:
            if every <= self._colours.keys() and not self._only_class:
                return None, set()
            return (around, set()) if around in every else (None, every)
        if not self._only_class:
            if mask.counts_from_one:
                return None, every
            starts_at_one = around is not None or self._highest > len(self._classes.rows)
            return None, every if starts_at_one and not self._count_from_zero else set()
        if len(every) == 2 and around in every and not self._count_from_zero:
            return around, set()
        if self._count_from_zero and len(every) > FEW_CODES:
            return None, set()  # Objects that fill the picture.
        return None, every

    def _void_of(self, mask: MaskSummary) -> int | None:
        """255 among small numbers is the usual mark for what was not judged."""
        *others, highest = sorted(mask.area)
        if mask.is_colour or highest not in _VOID_VALUES or highest <= len(self._classes.rows):
            return None
        marks = [code for code in others if code > 0]
        if not marks or highest - 1 in marks:
            return None
        return highest if marks[-1] <= max(32, 2 * len(marks)) else None

    def _is_doubtful_mark(self, mask: MaskSummary, code: int) -> bool:
        """A rim may be a border and no object. So may 255, where other masks use it so."""
        is_void_elsewhere = self._highest_is_void and not mask.is_colour and code in _VOID_VALUES
        if not self._only_class:
            return mask.has_blurred_rim and code in mask.rims
        return code in mask.rims or is_void_elsewhere

    def _class_of(self, mask: MaskSummary, code: int) -> int | None:
        """Value k is the k-th class, counting those since merged."""
        if self._only_class:
            return self._only_class
        if mask.is_colour:
            return self._colours.get(code)
        if 0 < code <= len(self._classes.rows):
            return self._classes.merges.get(code, code)
        return LEFT_OUT if self._highest_is_void and code in _VOID_VALUES else None


def _surrounding(masks: Sequence[MaskSummary]) -> int | None:
    """The code that lies around the others, as a background does."""
    edge: dict[int, float] = defaultdict(float)
    for mask in masks:
        for code, share in mask.edge.items():
            edge[code] += share / len(masks)
    code = max(edge, key=edge.__getitem__)
    area = np.mean([mask.area.get(code, 0) for mask in masks])
    has_islands = np.mean([mask.has_islands for mask in masks]) > 0.5
    needed = _SURROUNDING_ISLANDS if has_islands or area >= _NEARLY_ALL else _SURROUNDING
    if code == 1 and masks[0].usual_background == 0:
        needed = 0.99  # A tumour often fills its field, and nobody draws in 0 on a ground of 1.
    return code if edge[code] >= needed and area >= _MOSTLY else None
