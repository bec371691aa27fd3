"""Every endpoint, with each role, a revoked token and none. A part of `team_day`."""

import shutil

from dubito.study.study import Study
from tests.benchmarks.measures import Measure
from tests.support.synthetic import write_blobs
from tests.support.team import Team
from tests.support.team_calls import wrong_access


def play(scratch, is_quick):
    shutil.rmtree(day := scratch / "access", ignore_errors=True)
    with Study.create(day / "study", ["blob"]) as study:
        study.catalogue.add(write_blobs(day, 3))
    with Team(day / "study", day / "laptops") as team:
        wrong, tried = wrong_access(team)
    for caller, endpoint in wrong:
        print(f"Not as the table says: {caller} and {endpoint}")
    return [
        Measure("Pairs of a caller and an endpoint", [tried]),
        Measure("  let in or kept out wrongly", [len(wrong)], at_most=0),
    ]
