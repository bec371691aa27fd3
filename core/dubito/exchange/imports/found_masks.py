"""Masks that have found their image, and how their codes become class and object ids."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import skimage

from dubito.editing.raster import BACKGROUND, NOT_SURE, UNPAINTED, pack, unpack
from dubito.errors import UnreadableFileError
from dubito.exchange.imports.attribution import Source
from dubito.exchange.imports.label_names import LabelName
from dubito.exchange.imports.orientation import Orientation
from dubito.exchange.masks.files import MaskPicture, read_mask
from dubito.exchange.masks.meaning import FEW_CODES, MaskSummary, summarise
from dubito.exchange.options import DrawnOn, ImportChoices, Unmarked
from dubito.exchange.provenance import Provenance, Record, raster_checksum, rasters_differ
from dubito.exchange.sidecars import MASKS, OBJECTS, Sidecars
from dubito.geometry import Rect
from dubito.quantify.objects import number_objects
from dubito.study.records import StoredImage
from dubito.study.study import Study
from dubito.study.vocabulary import Origin

if TYPE_CHECKING:
    from dubito.exchange.dicom_seg.reading import SegFrame

_PLAIN_MARKS = 1, 255, 65535
_MAX_OVERLAP = 0.5
"""Of the smaller of two masks of one class. Beyond it they are two views of one object."""


@dataclass(frozen=True, kw_only=True)
class FoundMask:
    path: Path
    image: StoredImage
    frames: range
    area: Rect
    """What it covers of the image, in pixels of any one size."""
    packed: bytes
    summary: MaskSummary
    palette: Mapping[int, int] = field(default_factory=dict)
    is_of_one_class: bool = False
    """Whether its name says that it marks one class, and so says nothing of the others."""
    kind: str = ""
    """The word after its image's name."""
    sources: Sequence[tuple[Record, Source]] = ()
    orientation: Orientation = field(default_factory=Orientation)
    drawn_on: DrawnOn | None = DrawnOn.STORED
    """None if a person must say."""

    def codes(self, choices: ImportChoices) -> np.ndarray:
        """int32 (frames, rows, columns), lying as its image is shown."""
        turn = self.orientation.turn_from(self.drawn_on or choices.drawn_on)
        return turn.of_planes(unpack(self.packed))


class MaskReader:
    def __init__(
        self, study: Study, sidecars: Sidecars, orientation_of: Callable[[StoredImage], Orientation]
    ) -> None:
        self._study_id = study.catalogue.study_id
        self._sidecars = sidecars
        self._orientation_of = orientation_of
        rows, merges = study.class_list.rows, study.class_list.merges
        self._class_names = {row.id: rows[merges.get(row.id, row.id) - 1].name for row in rows}

    def from_file(
        self, path: Path, name: LabelName, records: Sequence[Record], image: StoredImage
    ) -> FoundMask:
        if name.frame is not None and not 0 <= name.frame < image.frames:
            raise UnreadableFileError(f"Its image’s frames are numbered 1 to {image.frames}.")
        frames = range(image.frames) if name.frame is None else range(name.frame, name.frame + 1)
        picture = read_mask(path, len(frames))
        if len(picture.codes) != len(frames):
            raise UnreadableFileError(
                f"The mask has {len(picture.codes)} frames, but its image has {image.frames}."
            )
        orientation, shape = self._orientation_of(image), picture.codes.shape[1:]
        drawn_on = orientation.shown if records else picture.drawn_on
        drawn_on = drawn_on or orientation.by_size((shape[1], shape[0]), image)
        if orientation.turn_from(drawn_on).swaps_sides:
            shape = shape[::-1]
        area = _area(image, name.corner, shape)
        summary = summarise(picture, self._names(path, picture, records), bool(picture.records))
        if name.class_name and not summary.names:
            summary = _of_one_class(summary, name.class_name, name.class_is_folder)
        if name.kind.startswith("simple segmentation"):
            summary = replace(summary, counts_from_one=True)
        if not records and len(frames) == 1:
            near = self._sidecars.predictions_near(path, image)
            records = [r for r in near if r.frame in frames and r.level0.clipped(area).area]
        of_objects = path.parent.name == OBJECTS or bool(picture.records and not picture.names)
        edits = [
            _is_edited(record, picture.codes[0], area, of_objects, summary.names)
            for record in records
        ]
        return FoundMask(
            path=path,
            image=image,
            frames=frames,
            area=area,
            palette=picture.palette,
            is_of_one_class=name.class_name in summary.names.values(),
            kind=name.kind,
            packed=pack(picture.codes),
            summary=summary,
            sources=[
                (r, Source(r.provenance, edit)) for r, edit in zip(records, edits, strict=True)
            ],
            orientation=orientation,
            drawn_on=drawn_on,
        )

    def from_dicom(self, path: Path, found: "SegFrame") -> Callable[[StoredImage], FoundMask]:
        """Its pixels are packed at once, since a series has hundreds of frames."""
        codes = np.where(found.numbers < 0, UNPAINTED, found.numbers).astype(np.int32)[None]
        summary = summarise(MaskPicture(codes), found.names, is_exact=True)
        packed, shape, frame = pack(codes), codes.shape[1:], found.frame
        records = [
            Record(frame, Rect(*row["level0"]), Provenance.parsed(row)) for row in found.provenance
        ]
        if found.is_automatic and not records:
            records = [Record(frame, Rect.of_shape(shape), Provenance(Origin.PREDICTED))]

        def on(image: StoredImage) -> FoundMask:
            if frame >= image.frames:
                raise UnreadableFileError(f"It marks a frame that “{image.name}” does not have.")
            return FoundMask(
                path=path,
                image=image,
                frames=range(frame, frame + 1),
                area=_area(image, None, shape),
                packed=packed,
                summary=summary,
                sources=[(record, Source(record.provenance, False)) for record in records],
            )

        return on

    def _names(self, path: Path, mask: MaskPicture, records: Sequence[Record]) -> Mapping[int, str]:
        if mask.names:
            is_ours = records[0].provenance.study == self._study_id
            return self._class_names if is_ours else mask.names  # They may have been renamed since.
        if mask.records:
            return {}
        colours = self._sidecars.colour_names(path)
        if mask.is_colour:
            return colours
        if colours and mask.palette:
            return {k: colours[colour] for k, colour in mask.palette.items() if colour in colours}
        greys = {c & 255: name for c, name in colours.items() if c == (c & 255) * 0x010101}
        if any(greys):
            return greys
        numbers = self._sidecars.number_names(path)
        if records and all(record.provenance.complete for record in records):
            # It had no gap, so a converter has made any 255.
            return {k: name for k, name in numbers.items() if k != max(numbers)}
        return numbers


def _area(image: StoredImage, corner: tuple[int, int] | None, shape: tuple[int, ...]) -> Rect:
    area = image.bounds
    if corner is not None:
        fields = image.grid.fields(Rect(*corner, 1, 1)) if image.grid else []
        if not fields or (fields[0].x, fields[0].y) != corner:
            raise UnreadableFileError("No field of its image begins where its name says.")
        area = fields[0]
    is_reduced = corner is not None and shape == area.reduced(image.downsample).shape
    if shape != area.shape and not is_reduced:
        raise UnreadableFileError(
            f"The mask is {shape[1]} × {shape[0]} pixels, but its image is "
            f"{area.width} × {area.height}."
        )
    return area


def _of_one_class(summary: MaskSummary, class_name: str, by_folder: bool) -> MaskSummary:
    """A plain mask whose file or folder is named after a class."""
    _, background, mark = summary.style
    if background is None or mark is None:
        return summary
    if by_folder and not (summary.is_colour or mark in _PLAIN_MARKS):
        return summary
    is_inverted = summary.edge[mark] > 0.9 and summary.area[mark] > 0.5
    names = {mark: class_name, background: "background"}
    return summary if is_inverted else replace(summary, names=names)


def _is_edited(
    record: Record, values: np.ndarray, area: Rect, of_objects: bool, names: Mapping[int, str]
) -> bool:
    if record.level0 != area:
        values = values[record.level0.clipped(area).within(area).slices]
    place = -1 if of_objects else 0
    return not values.size or rasters_differ(
        record.provenance, place, raster_checksum(values), names
    )


def with_colours_for_names(masks: Sequence[FoundMask]) -> Sequence[FoundMask]:
    """Where palettes give one colour different numbers, the numbers mean nothing."""
    pairs = {pair for mask in masks if not mask.summary.names for pair in mask.palette.items()}
    if len(pairs) == len({colour for _, colour in pairs}):
        return masks

    def named(mask: FoundMask) -> FoundMask:
        names = {k: f"#{c:06x}" if c else "background" for k, c in mask.palette.items()}
        return replace(mask, summary=replace(mask.summary, names=mask.summary.names or names))

    return [*map(named, masks)]


def labels_from(
    masks: Sequence[tuple[FoundMask, Mapping[int, int]]], choices: ImportChoices
) -> tuple[np.ndarray, np.ndarray | None]:
    """Class ids, and object ids if they are told apart, from all the masks of one place.

    Several masks each hold one object or one class. Where two overlap, the smaller wins.
    """
    if len(masks) == 1:
        return _interpreted(*masks[0], choices)
    masks = sorted(masks, key=lambda pair: -_marked_share(*pair))
    classes_of = [{target for target in targets.values() if target > 0} for _, targets in masks]
    class_ids, objects = _interpreted(*masks[0], choices)
    are_objects = len(set().union(*classes_of)) < sum(map(len, classes_of))
    objects = (class_ids > 0).astype(np.uint32)
    for number, (mask, targets) in enumerate(masks[1:], 2):
        more, _ = _interpreted(mask, targets, choices)
        inside = more > 0
        shared = np.count_nonzero(inside & (class_ids == more))
        is_other_kind = are_objects and mask.kind != masks[0][0].kind
        if (
            is_other_kind
            or max(map(len, classes_of)) > 1
            or shared > _MAX_OVERLAP * np.count_nonzero(inside)
        ):
            raise UnreadableFileError(
                f"“{mask.path.name}” is another mask of the same image. Import each by itself, "
                "under the name of its rater."
            )
        class_ids[inside], objects[inside] = more[inside], number
        class_ids[(more == NOT_SURE) & (class_ids == BACKGROUND)] = NOT_SURE
    return class_ids, objects if are_objects else None


def _marked_share(mask: FoundMask, targets: Mapping[int, int]) -> float:
    return sum(share for code, share in mask.summary.area.items() if targets[code] > 0)


def _interpreted(
    mask: FoundMask, targets: Mapping[int, int], choices: ImportChoices
) -> tuple[np.ndarray, np.ndarray | None]:
    codes, summary = mask.codes(choices), mask.summary
    sources = [source.provenance for _, source in mask.sources]
    gap = NOT_SURE if sources and all(s.unsure or s.complete for s in sources) else UNPAINTED
    table = {UNPAINTED: gap, **targets}
    blanks = [code for code, target in targets.items() if target == BACKGROUND]
    hides_gaps = summary.is_exact and not summary.names and not all(s.complete for s in sources)
    if blanks and (choices.unmarked is Unmarked.UNLABELLED or hides_gaps):
        usual = summary.usual_background
        table[usual if usual is not None and usual in blanks else blanks[0]] = UNPAINTED
    present = np.array(sorted(table))
    places = np.searchsorted(present, codes)
    class_ids = np.array([table[code] for code in present.tolist()], np.int16)[places]
    marks = [code for code, target in targets.items() if target > 0]
    if summary.names:
        return class_ids, _exported_objects(mask, class_ids)
    if len(marks) < 2 or len({targets[code] for code in marks}) > 1:
        return class_ids, None
    ids = (places + 1 if summary.is_colour or 0 in marks else codes) * (class_ids > 0)
    if len(marks) <= FEW_CODES and not summary.is_exact:
        # A few values in many pieces are kinds of object, and not the objects themselves.
        parts = np.stack([skimage.measure.label(plane, connectivity=2) for plane in ids])
        ids = parts if parts.max() > 2 * len(marks) else ids
    return class_ids, ids.astype(np.uint32)


def _exported_objects(mask: FoundMask, class_ids: np.ndarray) -> np.ndarray | None:
    """From the file that an export writes beside a mask, for what is still of a class."""
    path = mask.path.parent.parent / OBJECTS / f"{mask.path.stem}.tif"
    if not mask.sources or mask.path.parent.name != MASKS or not path.is_file():
        return None
    ids = read_mask(path).codes
    if ids.shape != class_ids.shape:
        return None
    return number_objects(class_ids[0], ids[0].clip(0))[None]
