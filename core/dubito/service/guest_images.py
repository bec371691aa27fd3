"""The model's answer for an image from outside the study, which is not added to it."""

import sys
from dataclasses import dataclass
from pathlib import Path

from dubito.errors import DubitoError
from dubito.geometry import Rect
from dubito.images.identity import ImageFile
from dubito.images.scaled import ScaledImage
from dubito.images.source import ImageSource
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.learning.tasks.whole_image.prediction import WholeImagePrediction
from dubito.service.session import Session
from dubito.study.catalogue.burned_in import BurnedInStatus, caption_of
from dubito.study.catalogue.fields import FieldGrid, grid_for, places_in
from dubito.study.records import Item, StoredImage, Version
from dubito.study.vocabulary import Split, Status

_NO_ID = sys.maxsize
"""No image or item of a study has it."""


@dataclass(frozen=True)
class GuestImage:
    item: Item
    """Its middle frame or, if that is large, the field with the most tissue."""
    version: Version | None = None
    prediction: MaskPrediction | WholeImagePrediction | None = None
    """These two are None in a study with no model."""


def try_image(session: Session, path: Path) -> GuestImage:
    from dubito.learning.model_io.model_files import model_of
    from dubito.models.device import device_for
    from dubito.models.device_choice import chosen_device
    from dubito.prediction.runners import MaskRunner, runner_for, scale_for

    if path.is_dir():
        raise DubitoError("That is a folder. Drop one image.")
    file = ImageFile.at(path)
    source = session.images.get(file)
    if caption_of(source.info, path) is BurnedInStatus.SUSPECTED:
        raise DubitoError("It may have a name burned into its pixels, so it is not shown.")
    frame, bounds = source.info.frames // 2, source.info.bounds
    if (version := session.study.versions.active()) is None:
        return GuestImage(_item(file, source, frame, bounds, 1, None))
    model = model_of(session.study, version)
    runner = runner_for(model, device_for(chosen_device()))
    image = ScaledImage(source, frame, scale_for(model, source).downsample)
    grid = grid_for(source, image.downsample, session.settings)
    place = _fullest(source, frame, grid) if grid else bounds
    item = _item(file, source, frame, place, image.downsample, grid)
    if isinstance(runner, MaskRunner):
        return GuestImage(item, version, next(runner.predict_at(image, [place]))[1])
    return GuestImage(item, version, runner.predict(image))


def _fullest(source: ImageSource, frame: int, grid: FieldGrid) -> Rect:
    """Of equally full fields, the one nearest to the middle."""
    rows, columns = grid.shape
    middle, shares = grid.field(rows // 2, columns // 2), places_in(source, frame, grid)
    return max(
        shares,
        key=lambda k: (round(shares[k], 1), -abs(k.x - middle.x) - abs(k.y - middle.y)),
        default=middle,
    )


def _item(
    file: ImageFile,
    source: ImageSource,
    frame: int,
    place: Rect,
    downsample: float,
    grid: FieldGrid | None,
) -> Item:
    info = source.info
    image = StoredImage(
        id=_NO_ID,
        file=file,
        kind=info.kind,
        bounds=info.bounds,
        frames=info.frames,
        planes=info.planes,
        has_companions=False,
        stack=None,
        origin=info.origin,
        mpp_x=info.mpp_x,
        mpp_y=info.mpp_y,
        downsample=downsample,
        grid=grid,
    )
    return Item(
        id=_NO_ID,
        image=image,
        frame=frame,
        level0=place,
        split=Split.AUDIT,
        by_patient=False,
        status=Status.OPEN,
        revision_id=None,
        origin=None,
        rater=None,
        agreement=None,
        comment="",
        second_rater=None,
        dhc=None,
        scored_by=None,
        query=None,
        has_draft=False,
        unfamiliar=False,
        is_spot_check=False,
        suspected=None,
    )
