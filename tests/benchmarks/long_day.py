"""An hour of work in the window, by the clock, with learning on throughout.

    python -m tests.benchmarks.long_day [--minutes 60]

A field gets a stroke and is accepted every four seconds. Every five minutes the view changes to the
cases, where nuclei are flipped and the case is signed or amended.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from time import monotonic

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtWidgets import QDialog

from dubito.service.cases.signing import Decision, amend
from dubito.service.create import create_study
from dubito.study.checkpoints.versions import MAX_OLD
from dubito.study.db.backups import backups_in
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
from dubito_app.window.scoring.sign_dialog import SignDialog
from tests.benchmarks.harness import (
    Measure,
    memory_gb,
    open_window,
    pan_times,
    report,
    rest,
    wait_for,
)
from tests.support.annotator import LEFT, NONE, Annotator, shown
from tests.support.ki67 import write_repeated

SPELLS = 12


def label_one(window, hand):
    workspace = window.workspace
    wait_for(lambda: workspace.editor.item and workspace.is_ready)
    pan_times(hand, 20)
    hand.key(Qt.Key.Key_0)
    hand.stroke((2, 2), (30, 2))
    rest(3.5)
    hand.key(Qt.Key.Key_Return)


def score_a_case(window, hand):
    hand.key(Qt.Key.Key_F3)
    view = window.workspace
    wait_for(lambda: view.current.scored)
    if view.current.case.is_signed:
        amend(view.session, view.current.case.id, "once more")
        view.sign_off.changed.emit()
    wait_for(lambda: view.current.is_editable and len(view.current.scored.nuclei()) > 500)
    hand.key(Qt.Key.Key_4, Qt.KeyboardModifier.AltModifier)
    for nucleus in view.current.scored.nuclei()[:10]:
        view.canvas.centre_on(point := QPointF(float(nucleus["x"]), float(nucleus["y"])))
        for kind, held in (
            (QEvent.Type.MouseButtonPress, LEFT),
            (QEvent.Type.MouseButtonRelease, NONE),
        ):
            hand.mouse(kind, view.canvas.to_widget(point), LEFT, held)
        rest(0.5)
    hand.key(Qt.Key.Key_Return)
    wait_for(lambda: shown(window, SignDialog))
    shown(window, SignDialog).decisions[Decision.ACCEPTED].click()
    shown(window, SignDialog).accept()
    wait_for(lambda: view.current.case.is_signed and not shown(window, QDialog))
    window.activateWindow()
    wait_for(window.isActiveWindow)
    hand.key(Qt.Key.Key_F2)


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    seconds = 60 * parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as name:
        scratch, memory = Path(name), [[] for _ in range(SPELLS)]
        settings, folder = Settings(field_side=256), scratch / "study"
        with create_study(folder, ["Nucleus"], settings, preset_named("ihc-nuclei")) as study:
            study.catalogue.add([write_repeated(scratch / "generated.svs", 9)])
        window, errors = open_window(scratch), []
        sys.excepthook = lambda kind, error, trace: (
            errors.append(error),
            sys.__excepthook__(kind, error, trace),
        )
        window.open_study(folder)
        window.switch_view(is_scoring=False)
        window.turns.finish()
        hand, began = Annotator(window), monotonic()
        for spell, readings in enumerate(memory, 1):
            while not readings or monotonic() - began < spell * seconds / SPELLS:
                label_one(window, hand)
                readings.append(memory_gb())
            score_a_case(window, hand)
            print(
                f"{(monotonic() - began) / 60:3.0f} minutes: {np.median(readings):.3f} GB",
                flush=True,
            )
        study = window.workspace.session.study
        early, late = (np.median(np.concatenate(memory[k : k + 2])) for k in (2, SPELLS - 2))
        measures = [
            Measure("Labels", [study.items.counts().labelled]),
            Measure("Model versions made", [len(study.versions.all())]),
            Measure(
                "  whose files are kept",
                [len(list(folder.glob("models/*")))],
                at_most=MAX_OLD + 2 * SPELLS,
            ),
            Measure("Models (MB)", [megabytes(folder / "models")]),
            Measure("Cache (MB)", [megabytes(folder / "cache")], at_most=1000),
            Measure("Backups", [len(backups_in(folder))], at_most=5),
            Measure("Memory in the last sixth (GB)", [late]),
            Measure("  over the second sixth's", [late / early], at_most=1.1),
            Measure("Unexpected errors", [len(errors)], at_most=0),
        ]
        window.close()
    return report(measures)


if __name__ == "__main__":
    sys.exit(main())
