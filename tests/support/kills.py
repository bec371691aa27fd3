"""Killing Dubito at a random moment of some work, and checking the study afterwards.

A victim reports each gesture as the gesture ends, and is killed with SIGKILL.
"""

import os
import shutil
import sqlite3
import sys
from contextlib import closing
from itertools import count
from time import perf_counter, sleep

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtWidgets import QApplication
from sqlalchemy import create_engine

from dubito.learning.loop import LearningLoop
from dubito.learning.schedule import RoundSchedule
from dubito.learning.tasks.registry import task_for
from dubito.study.db.backups import backups_in
from dubito.study.study import Study
from dubito_app.cli.main import main
from dubito_app.window.launch import prepare
from dubito_app.window.main_window import MainWindow
from tests.benchmarks.harness import rest, wait_for
from tests.support import forks
from tests.support.annotator import LEFT, NONE, Annotator
from tests.support.synthetic import truth_of

QUICK = RoundSchedule(first_round=0.05, longest_round=0.05, least_settle=600)
LONGEST = 2.0
"""Seconds, for work that does not end by itself."""


def _window(folder):
    os.environ.update(QT_QPA_PLATFORM="offscreen", DUBITO_HOME=str(folder.parent / "home"))
    prepare(QApplication([]))
    window = MainWindow(QUICK)
    window.show()
    window.open_study(folder)
    wait_for(
        lambda: (
            window.isActiveWindow() and window.workspace.is_ready and window.workspace.canvas.item
        )
    )
    return window, Annotator(window)


def labelling(folder, say):
    window, hand = _window(folder)
    say("ready")
    while item := hand.editor.item:
        wait_for(lambda: window.workspace.canvas.pyramid.drawn, every=0.001)
        for row in range(5, 60, 11):
            hand.stroke((5, row), (55, row))
            say((item.id, row))
            rest(0.03)
        if item.check:
            hand.key(Qt.Key.Key_G)
            hand.enter()
        else:
            hand.key(Qt.Key.Key_Return, Qt.KeyboardModifier.ShiftModifier)
        say((item.id, None))
    rest(LONGEST)


def check_labelling(study, said):
    for item_id, row in said:
        item = study.items.get(item_id)
        if row is None:
            assert item.revision_id is not None
        else:
            assert (study.drafts.open(item).draft.strokes[row, 5:56] == 1).all()


def scoring(folder, say):
    window, hand = _window(folder)
    view = window.workspace
    hand.key(Qt.Key.Key_4, Qt.KeyboardModifier.AltModifier)  # From far off, a click only zooms in.
    say("ready")
    for nucleus in view.current.scored.nuclei():
        place = view.canvas.to_widget(QPointF(float(nucleus["x"]), float(nucleus["y"])))
        hand.mouse(QEvent.Type.MouseButtonPress, place, LEFT, LEFT)
        hand.mouse(QEvent.Type.MouseButtonRelease, place, LEFT, NONE)
        say((view.current.slide.id, (float(nucleus["x"]), float(nucleus["y"]))))
        rest(0.005)


def check_scoring(study, said):
    stored = {k: {c.xy for c in made} for k, made in study.corrections.recent(10_000).items()}
    assert all(xy in stored[slide_id] for slide_id, xy in said)


def importing(folder, say):
    os.environ["DUBITO_HOME"] = str(folder.parent / "home")
    with Study(folder, writable=False) as study:
        masks = study.items.get(1).path.parents[1] / "masks"
    sys.argv, sys.stdout = ["dubito", "import", str(folder), str(masks)], open(os.devnull, "w")  # noqa: SIM115, PTH123
    say("ready")
    main()


def check_importing(study, said):
    labels = study.labels.in_force()
    assert len(labels) >= 6
    for label in labels:
        assert np.array_equal(
            study.labels.raster(label.revision_id), truth_of(study.items.get(label.item_id))
        )


def training(folder, say):
    def follow(event):
        if version := getattr(event, "version", None):
            say("ready" if next(rounds) == 0 else version.id)

    study, rounds = Study(folder), count()
    loop = LearningLoop(study, follow, QUICK)
    loop.train(600)
    loop.run(lambda: task_for(study, spare_cores=64))


def check_training(study, said):
    assert set(said) <= {version.id for version in study.versions.all()}
    standing = study.versions.standing()
    assert study.versions.weights(standing.active_id) and study.versions.weights(
        standing.training_id
    )


def migrating(folder, say):
    say("ready")
    Study(folder).close()


def check_migrating(study, said):
    assert len(study.slides.all()) == study.items.counts().items and backups_in(study.folder)
    check_importing(study, said)


def in_first_format(folder):
    """Rewrites a study's database as the first format held it."""
    from alembic import command, config

    (folder / "study.db").rename(newer := folder / "newer.db")
    shutil.rmtree(folder / "backups", ignore_errors=True)
    settings, engine = config.Config(), create_engine(f"sqlite:///{folder / 'study.db'}")
    settings.set_main_option("script_location", "dubito.study:migrations")
    with engine.begin() as settings.attributes["connection"]:
        command.upgrade(settings, "1")
    engine.dispose()
    with closing(sqlite3.connect(folder / "study.db")) as old, old:
        old.execute("ATTACH ? AS newer", [str(newer)])
        tables = "SELECT name FROM sqlite_master WHERE type = 'table'"
        for table in {name for (name,) in old.execute(tables)} - {
            "alembic_version",
            "sqlite_sequence",
        }:
            columns = ", ".join(
                f'"{row[1]}"' for row in old.execute(f'PRAGMA main.table_info("{table}")')
            )
            old.execute(
                f'INSERT INTO main."{table}" ({columns}) SELECT {columns} FROM newer."{table}"'
            )
    newer.unlink()


KINDS = {
    "labelling": (labelling, check_labelling),
    "scoring": (scoring, check_scoring),
    "importing": (importing, check_importing),
    "training": (training, check_training),
    "migrating": (migrating, check_migrating),
}


def _run(kind, folder, seconds):
    """Returns what it reported, how long it ran, and whether it had to be killed."""
    victim, ours = forks.start(KINDS[kind][0], folder)
    try:
        assert ours.poll(120) and ours.recv() == "ready"
        began = perf_counter()
        while perf_counter() - began < seconds and victim.is_alive():
            sleep(0.0005)
        took, was_alive = perf_counter() - began, victim.is_alive()
    finally:
        victim.kill()
        victim.join()
    assert victim.exitcode in (0, -9)
    return forks.heard(ours), took, was_alive


def kill_repeatedly(kind, template, scratch, kills):
    """`template` is a study that suits the kind. Returns how many gestures were checked."""
    rng, folder, longest = np.random.default_rng(0), scratch / "victim", LONGEST
    killed = gestures = 0
    while killed < kills:
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(template, folder)
        if kind == "migrating":
            in_first_format(folder)
        said, took, was_killed = _run(kind, folder, rng.uniform(0, longest))
        longest = longest if was_killed else took
        killed, gestures = killed + was_killed, gestures + len(said)
        with Study(folder) as study:
            with study.database.reading() as connection:
                assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
                assert not connection.exec_driver_sql("PRAGMA foreign_key_check").all()
            KINDS[kind][1](study, said)
    return gestures
