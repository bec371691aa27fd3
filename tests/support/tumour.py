"""Studies whose counts are made up: large nuclei in nests of tumour, and small ones between."""

import numpy as np
import shapely

from dubito.quantify.fields import FieldDetections
from dubito.quantify.nuclei import CORNERS, NUCLEUS, SURE
from dubito.quantify.stains import Stains
from tests.support.clinical import write_slide
from tests.support.ki67 import ki67_study, section

NEST = shapely.Point(250, 300).buffer(170)
IN_TUMOUR = shapely.LineString([(170, 300), (330, 300)]).buffer(15)
IN_STROMA = shapely.LineString([(600, 150), (600, 600)]).buffer(15)


def made_up_nuclei(place, tumour, seed, positive=0.3):
    """Only tumour cells are ever positive."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[place.y + 12 : place.bottom - 5 : 24, place.x + 12 : place.right - 5 : 24]
    xy = np.column_stack([x.ravel(), y.ravel()]) + rng.uniform(-4, 4, (x.size, 2))
    is_tumour = shapely.intersects_xy(tumour, xy)
    rows, turn = np.zeros(len(xy), NUCLEUS), np.arange(CORNERS) * 2 * np.pi / CORNERS
    rows["x"], rows["y"] = xy.T
    rows["reach"] = np.where(is_tumour, 8, 4.7) * rng.uniform(0.85, 1.15, len(xy))
    rows["area"], rows["elongation"] = np.pi * rows["reach"] ** 2, rng.uniform(1, 1.4, len(xy))
    rows["corners"] = 127 * np.column_stack([np.cos(turn), np.sin(turn)])
    is_brown = is_tumour & (rng.random(len(xy)) < positive)
    rows["density"] = np.where(is_brown[:, None], Stains().dab, Stains().haematoxylin) * 0.5
    rows["presence"], rows["gain"], rows["counts"], rows["positive"] = 1, 1, SURE, np.nan
    rows["membrane_dab"] = np.nan
    return rows


def count_as(study, slide_id, tumour, positive=0.3, fields=None):
    """`fields` is how many more of the slide's to count."""
    slide = study.slides.get(slide_id)
    for item_id in list(study.detections.uncounted(slide))[:fields]:
        item, version = study.items.get(item_id), study.versions.active()
        rows = made_up_nuclei(item.level0, tumour, item_id, positive)
        found = FieldDetections(rows, compartment=study.protocols.of(slide.marker).compartment)
        study.detections.store(study.slides.get(slide_id), item, version.id, found)


def study_with_nests(folder, slides=3, mpp=0.5, **settings):
    """Uncounted. Its slides, of 768 pixels each way, are called 1.svs, 2.svs and so on."""
    study, pixels = ki67_study(folder, [], **settings), section("low").pixels
    each = {k: np.roll(pixels, 40 * k, 0) for k in range(1, slides + 1)}
    study.catalogue.add([write_slide(folder / f"{k}.svs", own, mpp=mpp) for k, own in each.items()])
    return study
