"""A simulated reader, who answers an audit's frames from a generated section's known cells."""

import numpy as np

from dubito.exchange.tables import write_table
from dubito.quantify.nuclei import Verdict
from tests.support.generated_slide import LYMPHOCYTE, POSITIVE
from tests.support.ki67 import section

_VERDICTS = {POSITIVE: Verdict.POSITIVE, LYMPHOCYTE: Verdict.IGNORED}


def true_verdict(name, cell):
    cells = section(name).cells
    kind = cells[np.hypot(*(cells[:, :2] - cell[:2]).T).argmin(), 2]
    return _VERDICTS.get(kind, Verdict.NEGATIVE)


def true_index(*names):
    kinds = np.concatenate([section(name).cells[:, 2] for name in names])
    return 100 * np.mean(kinds[kinds != LYMPHOCYTE] == POSITIVE)


def answer_truly(audit, frames, rater="reader"):
    for number in range(audit.progress.answered, frames):
        if not audit.is_answered(number):
            name = audit.slide_of(number).image.path.stem
            cells = [c._replace(verdict=true_verdict(name, c)) for c in audit.cells(number)]
            audit.answer(number, cells, rater)


def write_points(path, *names):
    labels = {POSITIVE: "positive", LYMPHOCYTE: "lymphocyte"}
    rows = [
        (f"{name}.svs", f"{x:.1f}", f"{y:.1f}", labels.get(kind, "negative"))
        for name in names
        for x, y, kind in section(name).cells
    ]
    write_table(path, ["file", "x", "y", "label"], rows)
    return path
