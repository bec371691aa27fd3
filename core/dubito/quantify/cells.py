"""Each channel's mean in nuclei, and in the ring around each that stands for its cytoplasm."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan

import numpy as np
import scipy
import skimage

from dubito.geometry import Rect

RING_UM = 5
UNSCALED_RING_PIXELS = 10
_MAX_RING_PIXELS = 250


def ring_pixels(mpp: float | None) -> float:
    return min(RING_UM / mpp, _MAX_RING_PIXELS) if mpp else UNSCALED_RING_PIXELS


@dataclass(frozen=True)
class CellMeasurements:
    """A row for each cell. Means are (cells, channels), and NaN where there is no pixel."""

    channels: Sequence[str]
    mpp: float | None
    centroids: np.ndarray
    """x and y of the nucleus, where pixel n covers n to n + 1."""
    nucleus_areas: np.ndarray
    cell_areas: np.ndarray
    nucleus: np.ndarray
    cytoplasm: np.ndarray
    cell: np.ndarray

    def means(self) -> dict[str, np.ndarray]:
        """Under the names that QuPath's cell detection gives them."""
        parts = {"Nucleus": self.nucleus, "Cytoplasm": self.cytoplasm, "Cell": self.cell}
        return {
            f"{part}: {channel} mean": values[:, index]
            for index, channel in enumerate(self.channels)
            for part, values in parts.items()
        }

    def means_by_cell(self) -> list[dict[str, float]]:
        """Less those that are not a number, which JSON cannot hold."""
        means = self.means()
        return [
            {name: value for name, value in zip(means, row, strict=True) if not isnan(value)}
            for row in np.transpose(list(means.values())).tolist()
        ]

    def columns(self) -> dict[str, np.ndarray]:
        ring, mpp = np.full(len(self.cell), ring_pixels(self.mpp)), self.mpp or np.nan
        return {
            "x": self.centroids[:, 0],
            "y": self.centroids[:, 1],
            "nucleus_area_px": self.nucleus_areas,
            "nucleus_area_um2": self.nucleus_areas * mpp**2,
            "cell_area_px": self.cell_areas,
            "cell_area_um2": self.cell_areas * mpp**2,
            "ring_px": ring,
            "ring_um": ring * mpp,
            **self.means(),
        }


class CellSums:
    """Adds an image up piece by piece, so that a cell may lie in several pieces."""

    def __init__(self, count: int, channels: Sequence[str], mpp: float | None) -> None:
        self._channels, self._mpp = channels, mpp
        self.margin = int(ring_pixels(mpp)) + 1
        self._sums = np.zeros((2, count + 1, len(channels)))
        self._areas = np.zeros((2, count + 1), np.int64)
        self._places = np.zeros((count + 1, 2))

    def add(self, numbers: np.ndarray, around: Rect, pixels: np.ndarray, piece: Rect) -> None:
        """`pixels` cover `piece`, and the nuclei's `numbers` cover that and a `margin` `around` it.

        A nucleus with a number above the count only holds back its neighbours' rings.
        """
        own, rows = piece.within(around).slices, len(self._places)
        nuclei = numbers[own]
        cells = skimage.segmentation.expand_labels(numbers, ring_pixels(self._mpp))[own]
        y, x = np.nonzero((cells > 0) & (cells < rows))
        owners, in_ring = cells[y, x].astype(np.int64), nuclei[y, x] == 0
        parts, part_of = np.unique(owners + rows * in_ring, return_inverse=True)
        members = scipy.sparse.csr_array(
            (np.ones(len(y)), (part_of, np.arange(len(y)))), (len(parts), len(y))
        )
        self._sums.reshape(2 * rows, -1)[parts] += members @ pixels[y, x]
        self._areas.reshape(-1)[parts] += np.bincount(part_of, minlength=len(parts))
        places = members @ np.column_stack([x + piece.x + 0.5, y + piece.y + 0.5])
        self._places[parts[parts < rows]] += places[parts < rows]

    def result(self) -> CellMeasurements:
        sums, areas = self._sums[:, 1:], self._areas[:, 1:, None]
        with np.errstate(invalid="ignore"):
            return CellMeasurements(
                channels=self._channels,
                mpp=self._mpp,
                centroids=self._places[1:] / areas[0],
                nucleus_areas=areas[0, :, 0],
                cell_areas=areas.sum(axis=0)[:, 0],
                nucleus=sums[0] / areas[0],
                cytoplasm=sums[1] / areas[1],
                cell=sums.sum(axis=0) / areas.sum(axis=0),
            )
