"""From joining to the first sharp view of a slide of 100,000 × 80,000. A part of `team_day`.

Each run has a new server and a new laptop, and the system has dropped the slide from its cache.
"""

import os
import shutil

from dubito.service.create import create_study
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
from tests.benchmarks.harness import Measure, in_own_process
from tests.benchmarks.team_laptop import first_view
from tests.benchmarks.team_server import serving_from_afar
from tests.support.clinical import write_huge_slide

PASTING_SECONDS = 5
"""From when the window opens until its user presses Join."""


def play(scratch, is_quick):
    slide, template = scratch / "large.svs", scratch / "slide-study"
    if not template.exists():
        write_huge_slide(slide, 100_000, 80_000)
        with create_study(template, [], Settings(), preset_named("nuclei")) as study:
            study.catalogue.add([slide])

    def seconds(pasting_seconds):
        shutil.rmtree(day := scratch / "slide", ignore_errors=True)
        folder = shutil.copytree(template, day / "study")
        _drop_from_cache(slide)
        with serving_from_afar(folder) as invitation:
            return in_own_process(first_view, day, invitation, pasting_seconds)

    usual = [seconds(PASTING_SECONDS) for _ in range(1 if is_quick else 3)]
    return [
        Measure("From joining to a slide's first sharp view (s)", usual, at_most=3),
        Measure("  joining at once, as both still start up", [seconds(0)]),
    ]


def _drop_from_cache(path):
    """Linux only."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
