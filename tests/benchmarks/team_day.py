"""A team on one study: a crowd, a laptop's window, a large slide, kills, and who may call what.

    python -m tests.benchmarks.team_day [crowd window slide kills access] [--quick] [--keep DIR]

The server is a process of its own, and all traffic stays on loopback. The part `window` downloads
the default backbone if that is not on this computer.
"""

import argparse
import sys
import traceback
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from tests.benchmarks.measures import Measure, report

PARTS = "crowd", "window", "slide", "kills", "access"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--quick", action="store_true", help="a small trial, not for figures")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the inputs between runs")
    options, measures = parser.parse_args(), []
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"There is no part called {unknown.pop()}.")
    with TemporaryDirectory() as scratch:
        for part in options.parts or PARTS:
            # A laptop's process imports this file too, and must start as cold as the app does.
            play, began = import_module(f"tests.benchmarks.team_{part}").play, perf_counter()
            try:
                report(found := play(options.keep or Path(scratch), options.quick))
            except Exception:  # The other parts' figures have taken minutes.
                traceback.print_exc()
                found = [Measure(f"The part {part} failed", [1], at_most=0)]
            measures += found
            print(f"The part {part} took {perf_counter() - began:.0f} s.", flush=True)
    print("All parts:")
    return report(measures)


if __name__ == "__main__":
    sys.exit(main())
