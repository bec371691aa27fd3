"""The heatmaps of a count: the model's doubt at each place, and that about each nucleus's grade."""

import cv2
import numpy as np
import scipy

from dubito.quantify.nuclei import Verdict

MAP_NAMES = ("entropy", "aleatoric", "epistemic")
CELL = 4
"""A count keeps one value for each square of so many working pixels."""
_STEPS_IN_ONE = 64


def encoded(maps: np.ndarray) -> bytes:
    """float32 (rows, columns, 3) at the working scale, as a small PNG."""
    size = [max(1, round(side / CELL)) for side in maps.shape[1::-1]]
    small = cv2.resize(maps, size, interpolation=cv2.INTER_AREA)
    steps = (_STEPS_IN_ONE * np.nan_to_num(small)).round().clip(0, 255).astype(np.uint8)
    return cv2.imencode(".png", steps)[1].tobytes()


def decoded(maps: bytes, name: str) -> np.ndarray:
    """float32 (rows, columns), which span the field."""
    steps = cv2.imdecode(np.frombuffer(maps, np.uint8), cv2.IMREAD_COLOR) if maps else None
    if steps is None:
        return np.zeros((1, 1), np.float32)
    return steps[..., MAP_NAMES.index(name)] / np.float32(_STEPS_IN_ONE)


def grade_doubt(rows: np.ndarray, grades: np.ndarray | None, name: str) -> np.ndarray:
    """For each GRADED row, in the units of that map. Without `grades`, the passes all agree."""
    wrong = rows["grade_doubt"].astype(np.float32).clip(0, 1) / 2
    if name == "entropy":
        return scipy.special.entr(wrong) + scipy.special.entr(1 - wrong)
    variance = 2 * wrong * (1 - wrong)
    calls = np.zeros((len(rows), 2)) if grades is None else np.sign(grades)
    dissent = (calls[:, 1:] != calls[:, :1]).mean(1) * (rows["told"] == Verdict.NONE)
    epistemic = np.minimum(variance, 2 * dissent * (1 - dissent))
    return epistemic if name == "epistemic" else variance - epistemic
