import subprocess
import sys
from pathlib import Path

import numpy as np

from dubito.editing.raster import UNPAINTED
from dubito.study.study import Study
from tests.synthetic import truth_of


def kill_at(folder, moment):
    """Returns the item that was being worked on."""
    command = [sys.executable, "-m", "tests.app.victim", str(folder), moment]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as victim:
        try:
            return int(victim.stdout.readline())
        finally:
            victim.kill()


def test_a_kill_mid_stroke_loses_only_that_stroke(study):
    study.close()
    item_id = kill_at(study.folder, "mid-stroke")
    with Study(study.folder) as reopened:
        strokes = reopened.drafts.open(reopened.items.get(item_id)).draft.strokes
    assert (strokes[10, 5:56] == 1).all()
    assert (strokes[20:] == UNPAINTED).all()


def test_a_kill_mid_round_keeps_the_label_and_the_round_is_made_up(trained_folder, opened, until):
    item_id = kill_at(trained_folder, "mid-round")
    workspace = opened(trained_folder)
    study, item = workspace.study, workspace.study.items.get(item_id)
    assert np.array_equal(study.labels.raster(item.revision_id), truth_of(item))
    until(lambda: workspace.learner.versions[-1].figures.labels == 7)
    assert item.revision_id in study.versions.learned_from(workspace.learner.versions[-1].id)
