import re
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from PySide6.QtCore import Qt

from dubito.learning import rounds
from dubito.metrics import intervals
from dubito.service.cases.worklist import list_cases
from dubito.service.checks import ask_for_checks
from dubito.service.session import Session
from dubito.study.study import Study
from dubito.study.vocabulary import Outcome
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.presentation.pictures import AnswerWall
from dubito_app.window.presentation.steps import step, teaching
from dubito_app.window.scoring.audit.dialog import AuditDialog
from tests.support.annotator import drop
from tests.support.presenter import Presenter, rest
from tests.support.synthetic import save

Key = Qt.Key
CACHES = {"scores", "looks", "queries"}
"""The loop fills these whenever a study is open."""


@pytest.fixture(autouse=True)
def brisk(window, monkeypatch):
    monkeypatch.setattr(step, "_GLIDE_FRAMES", 1)
    monkeypatch.setattr(teaching.MoreAnswers, "total", 5)
    monkeypatch.setattr(intervals, "_RESAMPLINGS", 10)
    window.tour._ticks.setInterval(5)
    yield
    window.close_study()
    if PRIVACY_MODE.is_on:
        window.commands["present"].trigger()


@pytest.fixture
def noise(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)
    return save(tmp_path / "guest" / "noise.png", pixels)


@pytest.fixture
def xrays(window, until, demos_home, noise):
    window.commands["demo_xray"].trigger()
    until(lambda: window.workspace and window.workspace.editor.item and window.workspace.is_ready)
    return Presenter(window, noise, answers=1)


def answers_on_walls(critic):
    walls = critic.seen(AnswerWall)
    assert not walls or re.search(r"commonest answer would be right on [1-9]", critic.words())
    return [[is_right for _, is_right in wall.answers] for wall in walls]


def stored(window):
    """Every row of the study, and every preference that says how it is viewed."""
    (path,) = window.session.folder.glob("*.db")
    with closing(sqlite3.connect(path)) as database:
        names = {
            k for (k,) in database.execute("SELECT name FROM sqlite_master WHERE type='table'")
        }
        rows = {k: database.execute(f'SELECT * FROM "{k}"').fetchall() for k in names - CACHES}
        rows["checks"] = database.execute("SELECT * FROM queries WHERE choice='random'").fetchall()
    settings = window.preferences._file
    return rows | {k: settings.value(k) for k in settings.allKeys() if "layout" not in k}


def look(window):
    view = window.workspace
    docks = [dock.isVisible() for dock in view.panels._docks]
    pose = view.canvas.pose
    place = round(pose.centre.x()), round(pose.centre.y()), round(pose.zoom, 2)
    checked = [name for name, action in window.commands._actions.items() if action.isChecked()]
    heat = view.canvas.legend.accessibleName()
    return type(view), view.canvas.item.id, place, view.canvas._styles, heat, docks, checked


@pytest.mark.parametrize("kind", ["outlines", "multilabel", "cases", "new"])
def test_a_tour_of_ones_own_study_changes_nothing(window, until, request, noise, kind):
    fixture = request.getfixturevalue
    folders = {"outlines": "trained_folder", "cases": "counted_folder"}
    if kind == "new":
        fixture("study").close()
        folder = fixture("study").folder
    else:
        folder = fixture(folders[kind]) if kind in folders else fixture("well_taught")(kind)
    if kind == "outlines":
        with Session.open(folder) as session:
            session.study.queues.ask([(7, "random")])
            ask_for_checks(session)
    if kind == "multilabel":  # It is then open for viewing only.
        request.addfinalizer(Study(folder).close)
    window.preferences.remember_scoring(folder, kind == "cases")
    window.open_study(folder)
    view = window.workspace
    view.session.runner.set_paused(kind == "cases")  # It would score every field for the queue.
    until(lambda: view.canvas.item and view.is_ready)
    until(lambda: view.session.runner.working.activity in ("resting", "waiting", "paused"))
    for name in ("heatmap", "hide_class", "zoom_in", "panels"):
        window.commands[name].trigger()
    rest(0.1)
    if kind == "cases":
        list_cases(view.session)  # The list caches each score when it is first read.
    before, seen = stored(window), look(window)

    presenter, opened = Presenter(window, noise), set()

    def press_stray_keys():
        opened.add(window.workspace.canvas.item.id)
        assert not window.commands["overview"].isEnabled()
        for key in (Key.Key_Return, Key.Key_1, Key.Key_S, Key.Key_A):
            presenter.hand.key(key)

    presenter.on_settled = press_stray_keys
    presenter.present()
    presenter.end()
    assert not presenter.critic.faults and "not added" in " ".join(presenter.captions.values())
    assert ("The model’s card" in presenter.captions) == (kind != "new")
    assert kind != "outlines" or 7 not in opened
    until(lambda: window.workspace.is_ready)
    rest(0.1)
    assert not PRIVACY_MODE.is_on and look(window) == seen
    after = stored(window)
    assert not [k for k in before | after if before.get(k) != after.get(k)]
    if kind == "cases":
        window.showFullScreen()
        request.getfixturevalue("qtbot").waitUntil(window.commands["audit"].isEnabled)
        window.commands["audit"].trigger()
        request.getfixturevalue("qtbot").waitUntil(lambda: bool(window.findChild(AuditDialog)))
        assert window.findChild(AuditDialog).isFullScreen()
        window.findChild(AuditDialog).reject()


def test_the_xray_tour_learns_and_reset_begins_it_again(window, until, xrays, tmp_path):
    labelled = window.workspace.counts.labelled
    walls = []

    def look_and_fumble():
        walls.extend(answers_on_walls(xrays.critic))
        if "Teach it" not in xrays.critic.title:
            xrays.hand.key(Key.Key_1)

    xrays.mistakes, xrays.on_settled = 1, look_and_fumble
    xrays.present()
    assert not xrays.critic.faults and xrays.critic.claims > 10
    said = xrays.captions
    assert "goes by edges" in said["The heatmap"] and "Reset" not in said["The image"]
    assert "have corrected 1 of" in said["The physicians check"]
    assert list(said)[-4:-2] == ["Before and after, again", "Does doubt find the mistakes?"]
    assert walls and all(wall == sorted(wall) for wall in walls)
    assert "1 image, and the physicians’ labels for 2" in said["The physicians check"]
    assert "learned from 3 more labels" in said["Before and after"]
    assert "meant for other images" in said["An image from the audience"]
    drop(window, shutil.copy(__file__, tmp_path / "Secret.png"))
    assert "cannot be shown" in xrays.settle() and "Secret" not in xrays.critic.caption
    xrays.end()
    xrays.begin()
    until(lambda: "taught before, so click Reset" in xrays.critic.caption)
    window.commands["reset_demo"].trigger()
    until(lambda: window.tour.bar and window.tour.place == 0)
    assert PRIVACY_MODE.is_on and window.workspace.counts.labelled == labelled
    window.commands["present"].trigger()
    assert not (window.tour.is_on or PRIVACY_MODE.is_on)


@pytest.mark.parametrize("trouble", ["paused", "problem", "did worse"])
def test_a_step_says_why_no_new_version_comes(window, xrays, monkeypatch, trouble):
    xrays.begin()
    if trouble == "paused":
        window.commands["pause"].trigger()
    elif trouble == "problem":
        monkeypatch.setattr(rounds.Rounds, "_resumed_trainer", lambda _: 1 / 0)
    else:
        for judge in ("judge", "judge_on_assisted"):
            monkeypatch.setattr(rounds, judge, lambda *_: (Outcome.REJECTED, -1))
    xrays.go_to("The physicians check")
    xrays.settle()
    xrays.go_to("Before and after")
    assert trouble in xrays.settle() and not xrays.critic.faults


def test_the_queue_is_put_away_while_an_unfamiliar_image_shows(
    window, opened, until, demos_home, noise
):
    folder = next(path for path in demos_home.iterdir() if path.name[0] != ".")
    with Study(folder) as study:
        study.catalogue.add([noise])
        strange = study.items.counts().items
    view = opened(folder)
    until(lambda: view.session.study.items.get(strange).unfamiliar)
    presenter = Presenter(window)
    presenter.begin()
    presenter.go_to("The least sure come first")
    assert "in the queue" in presenter.settle() and window.workspace.queues.isVisible()
    window.workspace.navigator.go_to(strange)
    rest(0.05)
    assert "unlike those" in presenter.settle() and not window.workspace.queues.isVisible()
    assert not presenter.critic.faults
