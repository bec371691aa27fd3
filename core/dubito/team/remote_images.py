"""Images whose pixels come from a team's server, region by region, and stay in memory."""

from math import isqrt

import numpy as np

from dubito.geometry import Rect
from dubito.images.identity import ImageFile, OpenImages
from dubito.images.source import ImageSource
from dubito.images.statistics import Statistics
from dubito.images.windows import Window
from dubito.service.session import Session
from dubito.service.team import pixels


class RemoteImage(ImageSource):
    nbytes = 100_000

    def __init__(self, session: Session, image_id: int) -> None:
        self._session, self._id = session, image_id
        described = pixels.describe_image(session, image_id)
        super().__init__(described.info, described.levels)
        self.colour_profile, self.padding = described.colour_profile, described.padding
        self.is_lossy, self.is_scale_typed = described.is_lossy, described.is_scale_typed
        self._windows: dict[int, Window | None] = {0: described.first_window}
        self._damage: set[tuple[int, int, Rect]] = set()
        """Each with its frame and level."""

    def read_level(self, frame: int, level: int, rect: Rect) -> np.ndarray:
        return pixels.read_level(self._session, self._id, frame, level, rect)

    def read(self, frame: int, region: Rect, downsample: float = 1) -> np.ndarray:
        """The server reduces it, so that no more is sent than is shown."""
        values = None
        for piece in region.split(isqrt(pixels.MAX_VALUES // self.info.channels)):
            found = pixels.read_pixels(self._session, self._id, frame, piece, downsample)
            self._damage |= {(frame, self.level_for(downsample), part) for part in found.damage}
            if values is None:
                values = np.empty((*region.shape, found.values.shape[2]), found.values.dtype)
            values[piece.within(region).slices] = found.values
        return np.asarray(values)

    def damage(self, frame: int, level0: Rect, downsample: float) -> list[Rect]:
        place = frame, self.level_for(downsample)
        parts = (part.clipped(level0) for *at, part in list(self._damage) if tuple(at) == place)
        return [part for part in parts if part.area]

    def window(self, frame: int) -> Window | None:
        if frame not in self._windows:
            self._windows[frame] = pixels.frame_window(self._session, self._id, frame)
        return self._windows[frame]

    def _measure(self, frame: int) -> Statistics:
        return pixels.frame_statistics(self._session, self._id, frame)


class RemoteImages(OpenImages):
    reads_at_once = 6
    """Each spends most of its time waiting for the server."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def _open(self, file: ImageFile) -> ImageSource:
        return RemoteImage(self._session, file.remote_id)
