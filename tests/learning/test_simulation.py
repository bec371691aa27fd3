from dataclasses import replace

import pytest

from dubito.learning.simulation.curves import cost_to_reach, summarise
from dubito.learning.simulation.measures import Measure
from dubito.learning.simulation.replay import Run, SimulationSchedule, play
from dubito.study.settings import Strategy
from tests.support.synthetic import label


def test_curves_by_hand():
    qualities = {
        Strategy.DHC: ([0.5, 0.7, 0.9], [0.7, 0.9, 0.9]),
        Strategy.BALD: ([0.1, 0.2, 0.3],),
        Strategy.RANDOM: ([0.4, 0.5, 0.6], [0.4, 0.7, 0.9]),
    }
    runs = [
        Run(s, 0, [4, 8, 12], [{Measure.PLAIN: v} for v in q], [100, 140, 160])
        for s, theirs in qualities.items()
        for q in theirs
    ]
    dhc, bald, random = summarise(runs)
    assert (dhc.least, dhc.most) == ([0.5, 0.7, 0.9], [0.7, 0.9, 0.9])
    assert dhc.labels_to_match_random == pytest.approx(7)  # 0.75 is 3/4 of the way from 0.6 to 0.8.
    assert dhc.gestures_to_match_random == pytest.approx(130)
    assert (bald.labels_to_match_random, random.labels_to_match_random) == (None, 12)
    assert cost_to_reach([4, 8], [0.9, 0.1], 0.5) == 4


def test_a_run_learns_repeats_itself_and_leaves_the_study_alone(study, small_crops):
    for item_id in range(1, 13):
        label(study, item_id)
    before = (study.folder / "study.db").read_bytes()
    schedule = SimulationSchedule(labels=5, every=2, steps=30)
    first = play(study.folder, Strategy.COVERAGE, 0, schedule)
    assert first.labels == [2, 4, 5] and first.quality()[-1] > 0.85
    # Two fields from nothing, with one to three discs each. Later ones need little but Enter.
    assert 4 <= first.gestures[0] <= 8 and first.gestures[1] - first.gestures[0] < first.gestures[0]
    brief = replace(schedule, steps=8)
    once, again, other = (play(study.folder, Strategy.COVERAGE, s, brief) for s in (0, 0, 1))
    assert once == again and once.figures != other.figures
    assert (study.folder / "study.db").read_bytes() == before and not study.versions.all()
