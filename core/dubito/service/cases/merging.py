"""Applying one person's change to regions or strokes that another may have changed since."""

from collections.abc import Sequence
from dataclasses import replace

import shapely
from shapely import Geometry

from dubito.errors import DubitoError
from dubito.outlines import polygons_of
from dubito.quantify.rois import Region
from dubito.quantify.tumour.strokes import TissueStrokes
from dubito.study.cases.slides import with_regions

_SLIVER = 1e-3
"""In level-0 pixels squared. Cutting along an edge that two shapes share leaves such parts."""


class ConflictError(DubitoError):
    """Somebody else has changed the same thing first."""


def merged_regions(
    stored: Sequence[Region], old: Sequence[Region], new: Sequence[Region]
) -> tuple[Region, ...]:
    """With `new` in place of `old`. Those of one id are one region, before and after.

    A region is known by its outline, since two people may have given the same id to two.
    """
    kept = {region.id: region for region in stored}
    replaced: dict[int, tuple[Region, Region]] = {}
    for region in old:
        alike = (kept.get(region.id), *kept.values())
        if (same := next((r for r in alike if r and _is_same(r, region)), None)) is None:
            raise ConflictError(
                f"Somebody else has changed the region “{region.name}” meanwhile. Look at it as "
                "it is now, and make your change again."
            )
        replaced[region.id] = region, kept.pop(same.id)
    for region in new:
        if region.id in replaced:
            before, same = replaced[region.id]
            name = same.name if region.name == before.name else region.name
            kept[same.id] = replace(region, id=same.id, name=name)
    added = [region for region in new if region.id not in replaced]
    clashing = [region for region in added if region.id in kept]
    kept = {region.id: region for region in added} | kept
    return with_regions([kept[number] for number in sorted(kept)], clashing)


def merged_strokes(stored: TissueStrokes, old: TissueStrokes, new: TissueStrokes) -> TissueStrokes:
    """What `new` adds to `old` is painted on `stored`, and what it takes from `old` is wiped."""
    if stored == old:
        return new
    tumour, other = _less(new.tumour, old.tumour), _less(new.other, old.other)
    has_changed = new.declines_proposal != old.declines_proposal
    return TissueStrokes(
        _less(stored.tumour, _less(old.tumour, new.tumour), other).union(tumour),
        _less(stored.other, _less(old.other, new.other), tumour).union(other),
        new.declines_proposal if has_changed else stored.declines_proposal,
    )


def _is_same(one: Region, other: Region) -> bool:
    return one.includes == other.includes and one.geometry == other.geometry


def _less(area: Geometry, *cuts: Geometry) -> Geometry:
    """A cut that misses would still reorder the corners, which outdates an audit."""
    if not (cutting := [cut for cut in cuts if cut.intersects(area)]):
        return area
    parts = polygons_of(area.difference(shapely.union_all(cutting)))
    parts = [part for part in parts if part.area > _SLIVER]
    return shapely.MultiPolygon(parts) if parts else shapely.Polygon()
