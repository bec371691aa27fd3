import pytest

from dubito.study.study import Study
from tests.support.kills import KINDS, in_first_format, kill_repeatedly
from tests.support.synthetic import label


@pytest.mark.parametrize("kind", KINDS)
def test_a_kill_loses_no_finished_gesture(kind, request, tmp_path):
    template = request.getfixturevalue("counted_folder" if kind == "scoring" else "trained_folder")
    checked = kill_repeatedly(kind, template, tmp_path, kills=2)
    assert checked or kind not in ("labelling", "scoring")


def test_a_round_that_never_ran_is_made_up(trained, opened, until):
    label(trained, 4)
    workspace = opened(trained)
    until(lambda: workspace.loop_bridge.versions[-1].figures.labels == 7)
    learned = workspace.session.study.versions.learned_from(workspace.loop_bridge.versions[-1].id)
    assert workspace.session.study.items.get(4).revision_id in learned


def test_a_study_of_the_first_format_opens_whole(trained):
    before = trained.labels.in_force(), trained.versions.all(), trained.versions.weights(1)
    trained.close()
    in_first_format(trained.folder)
    with Study(trained.folder) as study:
        assert (study.labels.in_force(), study.versions.all(), study.versions.weights(1)) == before
