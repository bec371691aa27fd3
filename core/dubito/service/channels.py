"""The nuclear channel of a study's fluorescence images, and what each channel holds in a cell."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from math import ceil

import numpy as np
from shapely import affinity

from dubito.errors import DubitoError, UnreadableFileError
from dubito.geometry import Rect
from dubito.images.channel_choice import checked_channel
from dubito.images.fluorescence import MissingChannelError, fluorescence_channels
from dubito.images.nuclear_channel import NuclearChannel, nuclear_channel
from dubito.learning.model_io.model_files import ONLY_FOR_OUTLINES
from dubito.learning.tasks.segment.channel_change import change_nuclear_channel
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.learning.tasks.segment.nuclear_size import measure_nuclei
from dubito.outlines import trace_objects
from dubito.quantify.cells import CellMeasurements, ring_pixels
from dubito.quantify.scored_slide import ScoredSlide
from dubito.scoring.cell_measurer import CellMeasurer
from dubito.scoring.field_detector import restart_outdated
from dubito.service.session import Session
from dubito.service.use_case import Access, use_case
from dubito.steps import Progress, unwatched
from dubito.study.records import Item, Problem, StoredImage
from dubito.study.study import Study

_RELEARNING_SECONDS = 60
_MAX_TRIED = 12


@dataclass
class ChannelSurvey:
    """What a choice of channel comes to in some images."""

    found: dict[StoredImage, NuclearChannel] = field(default_factory=dict)
    lacking: list[Problem] = field(default_factory=list)

    @property
    def tally(self) -> Counter[NuclearChannel]:
        return Counter(self.found.values())


@dataclass(frozen=True)
class ImageChannels:
    names: tuple[str, ...]
    choice: str | None
    nuclear: NuclearChannel | None = None
    problem: str = ""
    """Why the chosen channel is not in this image."""


@use_case(access=Access.KEPT)
def chosen_channel(session: Session) -> str | None:
    """A name, a number from 1 or `AUTO`. None if the model reads the channels as stored."""
    return session.study.nuclear_channel


def channels_of(session: Session, image: StoredImage) -> ImageChannels | None:
    """None unless it is readable fluorescence with several channels, in a study of outlines."""
    with suppress(UnreadableFileError):
        source = session.images.get(image.file)
        if session.settings.spec.has_outlines and (names := fluorescence_channels(source)):
            choice = chosen_channel(session)
            try:
                return ImageChannels(names, choice, nuclear_channel(source, choice))
            except MissingChannelError as error:
                return ImageChannels(names, choice, problem=str(error))
    return None


def survey_channels(
    session: Session,
    images: Sequence[StoredImage],
    choice: str | None,
    progress: Progress = unwatched,
) -> ChannelSurvey:
    survey = ChannelSurvey()
    for done, image in enumerate(images if choice else ()):
        if not progress(done, len(images)):
            raise DubitoError("Stopped. The nuclear channel is as it was.")
        try:
            if found := nuclear_channel(session.images.get(image.file), choice):
                survey.found[image] = found
        except MissingChannelError as error:
            survey.lacking.append(Problem(image.path, str(error)))
        except UnreadableFileError:
            continue  # `broken_links` tells of these.
    return survey


def survey_added(session: Session, count: int, progress: Progress = unwatched) -> ChannelSurvey:
    """Of the images that were added last. Many are not all read again if none seems to glow."""
    added = session.study.catalogue.images()[-count:] if count else []
    tried = added[:: ceil(count / _MAX_TRIED) or 1]
    if (choice := chosen_channel(session)) and any(channels_of(session, i) for i in tried):
        return survey_channels(session, added, choice, progress)
    return ChannelSurvey()


def choose_channel(
    session: Session, typed: str | int, progress: Progress = unwatched
) -> ChannelSurvey:
    """Find nuclei in this channel from now on. Unsigned cases are then counted afresh.

    It is refused if the study has images with channels, and none of them has this one.
    """
    session.require_open(for_writing=True)
    study, choice = session.study, checked_channel(typed)
    if not session.settings.spec.has_outlines:
        raise DubitoError(ONLY_FOR_OUTLINES)
    survey = survey_channels(session, study.catalogue.images(), choice, progress)
    if survey.lacking and not survey.found:
        first = survey.lacking[0]
        raise DubitoError(f"No image has that channel. “{first.path.name}”: {first.reason}")
    if choice == study.nuclear_channel:
        return survey
    if study.guarantee_attempts.is_checking:
        raise DubitoError("Finish the spot checks first. They test the model version in use.")
    active = study.versions.active()
    if active is None:
        _change(study, choice)
    else:  # A refusal must reach the caller, and not the loop.
        SegmenterConfig.from_stored(active.config).with_nuclear_channel(choice)
    study.tiler.estimate_afresh(list(survey.found), partial(measure_nuclei, channel=choice))
    if session.learns_in_background:
        loop = session.loop_runner.loop
        loop.replace_version(partial(_change, study, choice))
        if active and study.versions.learned_from(active.id):
            loop.train(_RELEARNING_SECONDS)
    elif active is not None:
        _change(study, choice)
    session.items_changed()
    return survey


def measure_counted_cell(
    session: Session, item: Item, slide: ScoredSlide, nucleus: np.ndarray
) -> CellMeasurements | None:
    measurer = CellMeasurer.of_stored(session.images, item.image)
    return measurer.in_counted(item.frame, nucleus, slide) if measurer else None


def measure_labelled_cell(
    session: Session, item: Item, objects: np.ndarray, object_id: int
) -> CellMeasurements | None:
    """`objects` spans the item, in pixels of any size."""
    if (measurer := CellMeasurer.of_stored(session.images, item.image)) is None:
        return None
    level0, (rows, columns) = item.level0, np.nonzero(objects == object_id)
    step_y, step_x = np.divide(level0.shape, objects.shape)
    near = Rect.between(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    near = near.grown(2 * ceil(ring_pixels(measurer.mpp) / step_x) + 1)
    near = near.clipped(Rect.of_shape(objects.shape))
    placement = [step_x, 0, 0, step_y, level0.x + near.x * step_x, level0.y + near.y * step_y]
    outlines = {
        number: affinity.affine_transform(outline, placement)
        for number, outline in trace_objects(objects[near.slices])
    }
    return measurer.in_outlines(item.frame, [outlines.pop(object_id)], list(outlines.values()))


def _change(study: Study, choice: str | None) -> int | None:
    version_id = change_nuclear_channel(study, choice)
    with suppress(DubitoError):  # A model that cannot count yet has counted nothing.
        restart_outdated(study)
    return version_id
