"""What one of release 0.1.0's own benchmarks prints, for a ratio that is measured in one run."""

import re
from pathlib import Path
from subprocess import CalledProcessError
from tempfile import TemporaryDirectory

from tests.benchmarks.baseline import Checkout
from tests.benchmarks.harness import DATA

_FIGURE = re.compile(r"^(\S.*?) *(\d+\.\d{3}) ", re.MULTILINE)


def released_figures(benchmark, *words):
    """The mean of each measure, by name."""
    with TemporaryDirectory() as scratch:
        release = Checkout.release(Path(scratch))
        (release.folder.parent / "shared").symlink_to(DATA.parent)
        try:
            output = release.python("-m", f"tests.benchmarks.{benchmark}", *words).output
        except CalledProcessError as error:
            if "MISSED" not in (output := error.output):
                raise
    return {name: float(mean) for name, mean in _FIGURE.findall(output)}
