"""What a model finds in one field: its nuclei, or the areas of its classes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import shapely
from shapely import Geometry, affinity

from dubito.geometry import Rect
from dubito.images.appearance import appearance
from dubito.images.brightfield import brightened
from dubito.images.scaled import ScaledImage
from dubito.images.trimmed import TrimmedImage, trim_of
from dubito.learning.tasks.segment.model import SegmentModel, picture_of
from dubito.models.segmentation.lookahead import Lookahead
from dubito.models.segmentation.tiling import TiledSegmenter, TileOutput
from dubito.quantify import membranes, objects
from dubito.quantify.artefacts import without_artefacts
from dubito.quantify.fields import Areas, FieldDetections
from dubito.quantify.membrane_cells import as_cells
from dubito.quantify.nuclei import NUCLEUS, PASSES, SURE, Verdict, measure, no_nuclei
from dubito.quantify.protocol import ClassRoles, ScoreKind
from dubito.quantify.runs import PixelRuns
from dubito.quantify.scored_slide import joined
from dubito.quantify.stains import Stains
from dubito.scoring.field_doubt import DoubtGatherer
from dubito.scoring.field_job import FieldJob
from dubito.scoring.ink import ink_in, ink_outline
from dubito.scoring.label_overrides import LabelOverrides
from dubito.steps import Steps
from dubito.study.records import OOD_ABOVE

TILE = 640
_SURE_OF_A_SPECK = 0.75


def detect_field(
    job: FieldJob,
    image: ScaledImage,
    model: SegmentModel,
    lookahead: Lookahead | None = None,
    upcoming: Sequence[Rect] = (),
) -> Steps[FieldDetections]:
    """A person's complete labels take the model's place wherever they say something.

    The `upcoming` fields of this image are quicker if they get the same `lookahead`.
    """
    region, painted, segmenter = job.region, job.painted, model.segmenter(lookahead)
    rows, areas, ink, doubt = no_nuclei(), None, None, DoubtGatherer(region)
    if job.class_roles.kind is ScoreKind.AREAS:
        areas = yield from _areas(job, image, model, segmenter, upcoming, doubt)
    else:
        rows, ink = yield from _nuclei_in_field(job, image, model, segmenter, upcoming, doubt)
    is_unfamiliar = (model.ood_score(image, region) or 0) > OOD_ABOVE
    is_labelled = bool(_labelled(painted, region).any())
    if not job.knows_grades:
        rows["positive"] = np.nan
    return FieldDetections(
        rows,
        areas,
        bool(image.damage(region)),
        bool(is_unfamiliar),
        is_labelled,
        ink=ink,
        doubt=doubt.result(),
    )


def _tiles(regions: Iterable[Rect], segmenter: TiledSegmenter) -> list[Rect]:
    side = min(TILE, segmenter.tile)
    return [tile for region in regions if region.area for tile in region.split(side)]


def _nuclei_in_field(
    job: FieldJob,
    whole: ScaledImage,
    model: SegmentModel,
    segmenter: TiledSegmenter,
    upcoming: Sequence[Rect],
    doubt: DoubtGatherer,
) -> Steps[tuple[np.ndarray, Geometry]]:
    """And what ink covers. They are sought as if the picture ended at its margins."""
    config, region, painted = model.config, job.region, job.painted
    image = config.view(whole)
    place, bounds = image.source.info.bounds, image.bounds
    if trim := trim_of(image.source, image.frame):
        place, working = trim.place, trim.place.reduced(image.downsample)
        image = replace(image, source=TrimmedImage(image.source, trim))
        bounds = bounds.within(working).clipped(image.bounds)
        doubt.field = region.within(working)
        region = doubt.field.clipped(bounds)
        upcoming = [other.within(working).clipped(bounds) for other in upcoming]
        painted = painted and replace(painted, place=painted.place.within(working))
    nuclei, inked = [no_nuclei()], []
    shown = _as_best_known(model, image, region) if region.area else image
    picture = picture_of(shown, config.preparation, config.architecture.channels)
    subject = model.network, config, whole, shown is image
    arounds = [
        tile.grown(objects.MARGIN).clipped(bounds)
        for tile in _tiles([region, *upcoming], segmenter)
    ]
    for number, tile in enumerate(_tiles([region], segmenter)):
        around = arounds[number]
        segmenter.lookahead.expect(subject, arounds[number + 1 :])
        survey = yield from segmenter.survey(picture, around)
        rows, ink = _nuclei(
            model, survey, image, around, tile, painted, job.class_roles, doubt, job.membrane_stains
        )
        del survey  # It holds on to the features of all its neighbours.
        nuclei.append(rows)
        inked.append(ink_outline(ink[tile.within(around).slices], tile, image.downsample))
        yield
    rows = joined(nuclei, NUCLEUS)
    rows["x"] += place.x
    rows["y"] += place.y
    return rows, affinity.translate(shapely.union_all(inked), place.x, place.y)


def _as_best_known(model: SegmentModel, image: ScaledImage, region: Rect) -> ScaledImage:
    """A model misses pale nuclei in a dim picture, unless it has learned from such pictures."""
    if (brighter := brightened(image)) is None:
        return image
    if model.ood_detector is None:
        return brighter
    as_it_is, changed = model.ood_detector.score(
        np.stack([appearance(image, region), appearance(brighter, region)])
    )
    return image if as_it_is <= min(changed, 1) else brighter


def _nuclei(
    model: SegmentModel,
    survey: TileOutput,
    image: ScaledImage,
    around: Rect,
    tile: Rect,
    painted: LabelOverrides | None,
    class_roles: ClassRoles,
    doubt: DoubtGatherer,
    membrane_stains: Stains | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Those whose centroid lies in the tile, and a mask of the ink `around` it."""
    preparation, class_ids = model.config.preparation, np.array(model.config.class_ids)
    boundary = survey.boundary if preparation.separate else np.ones_like(survey.boundary)
    pixels = image.read(around)
    ink = ink_in(image, pixels, may_have_eosin=class_roles.kind is not ScoreKind.STAINED)
    inside = ((survey.mask > 0) & ~ink).astype(np.int16)
    _, ids = objects.found(inside, survey.foreground, boundary, around, around, preparation.parting)
    ids = without_artefacts(ids, ink)
    rgb = pixels if pixels.shape[2] == 3 else np.repeat(pixels[..., :1], 3, axis=2)
    maps = None
    if membrane_stains is not None:
        maps = membranes.MembraneMaps.of(rgb, membrane_stains, image.downsample)
        maps.lines[ink] = 0
        ids = membranes.cell_seeds(ids, maps)
    classes = np.zeros(around.shape, np.int16)
    if painted is not None:
        ids, classes = painted.laid_over(ids, around)
    numbers = _centred_in(ids, tile.within(around))

    groups = np.array(
        [np.isin(class_ids, k) for k in (class_roles.negative_ids, class_roles.positive_ids)]
    )
    groups = np.vstack([groups, (class_ids > 0) & ~groups.any(0)])
    if len(class_ids) == 2:  # The starter's one class is any nucleus, whatever it stands for.
        groups = np.array([[0, 1], [0, 0], [0, 0]])
    beliefs = survey.passes_at(numbers > 0, PASSES)
    rows = measure(numbers, rgb, around, image.downsample, beliefs, ids > 0, groups[:, 1:])
    is_settled = ink | _labelled(painted, around)
    doubt.add(survey, around, tile, is_settled)
    if preparation.separate:
        is_free = np.zeros(around.shape, bool)
        is_free[tile.within(around).slices] = True
        is_free &= (ids == 0) & ~is_settled
        rows["right"], rows["missed"], unfound = survey.forecast(numbers, is_free | (numbers > 0))
        doubt.unfound += float(unfound)
    is_small = rows["area"] < 2 * preparation.smallest_object * image.downsample**2
    if maps is not None:
        rows = as_cells(rows, membranes.trace(numbers > 0, ids, maps), image.downsample)
    if classes.any():
        _tell(rows, objects.main_classes(numbers, classes)[1], class_roles)
    return rows[~is_small | (rows["presence"] >= _SURE_OF_A_SPECK)], ink


def _labelled(painted: LabelOverrides | None, part: Rect) -> np.ndarray:
    if painted is None:
        return np.zeros(part.shape, bool)
    return painted.classes[part.within(painted.place).slices] >= 0


def _centred_in(ids: np.ndarray, own: Rect) -> np.ndarray:
    """The objects whose centroid lies in a rectangle, numbered from 1."""
    runs, distinct = PixelRuns.of_ids(ids)
    down, across = (axis + 0.5 for axis in runs.centroids())
    is_own = (across >= own.x) & (across < own.right) & (down >= own.y) & (down < own.bottom)
    is_own &= distinct > 0
    return runs.painted((is_own.cumsum() * is_own).astype(np.int32))


def _tell(rows: np.ndarray, class_ids: np.ndarray, class_roles: ClassRoles) -> None:
    """With one class for all that count, a label leaves the grade to the stain."""
    rows["told"][class_ids > 0] = Verdict.IGNORED
    rows["told"][np.isin(class_ids, class_roles.positive_ids)] = Verdict.POSITIVE
    counted = np.isin(class_ids, class_roles.negative_ids)
    rows["told"][counted] = Verdict.NEGATIVE if class_roles.positive_ids else Verdict.NONE
    rows["counts"][counted], rows["presence"][class_ids > 0] = SURE, 1
    rows["right"][class_ids > 0], rows["missed"][class_ids > 0] = 1, 0


def _areas(
    job: FieldJob,
    image: ScaledImage,
    model: SegmentModel,
    segmenter: TiledSegmenter,
    upcoming: Sequence[Rect],
    doubt: DoubtGatherer,
) -> Steps[Areas]:
    region, painted, class_ids = job.region, job.painted, job.class_ids
    groups = np.equal.outer(class_ids, model.config.class_ids)
    places, tiles = np.zeros(region.shape, np.int16), _tiles([region, *upcoming], segmenter)
    for number, tile in enumerate(_tiles([region], segmenter)):
        segmenter.lookahead.expect((model.network, model.config, image), tiles[number + 1 :])
        survey = yield from segmenter.survey(model.picture(image), tile)
        mask = groups.argmax(0)[survey.mask]
        doubt.add(survey, tile, tile, _labelled(painted, tile))
        if painted is not None:
            theirs = painted.classes[tile.within(painted.place).slices]
            mask = np.where(theirs >= 0, np.searchsorted(class_ids, theirs), mask)
        places[tile.within(region).slices] = mask
    return Areas.of(places)
