"""Mask pictures as regions. All the islands of one value are one region."""

from dataclasses import astuple

import numpy as np
import scipy
import shapely
from shapely import Geometry

from dubito.exchange.annotations.shapes import UNCLASSIFIED
from dubito.exchange.imports.found_masks import FoundMask
from dubito.exchange.masks.meaning import FEW_CODES
from dubito.exchange.options import DrawnOn, ImportChoices
from dubito.outlines import polygons_of, stretched, trace_objects


def codes_by_name(mask: FoundMask) -> dict[str, list[int]]:
    """A mask with one mark, or one that numbers its islands, has a single region with no class."""
    summary = mask.summary
    marks = [code for code in summary.area if code != summary.usual_background and code >= 0]
    if summary.names or 1 < len(marks) <= FEW_CODES:
        named: dict[str, list[int]] = {}
        for code in marks:
            named.setdefault(summary.key(code), []).append(code)
        return named
    return {UNCLASSIFIED: marks} if marks else {}


def mask_outlines(mask: FoundMask, frame: int, drawn_on: DrawnOn | None) -> dict[str, Geometry]:
    """By name, in level-0 pixels."""
    if frame not in mask.frames:
        return {}
    codes, found = mask.codes(ImportChoices(drawn_on=drawn_on))[frame - mask.frames.start], {}
    for name, marks in codes_by_name(mask).items():
        islands, _ = scipy.ndimage.label(np.isin(codes, marks))
        parts = [part for _, shape in trace_objects(islands) for part in polygons_of(shape)]
        if parts:
            found[name] = stretched(shapely.MultiPolygon(parts), codes.shape, astuple(mask.area))
    return found
