"""What the guided tour says, and what it does to the window. It is for the generated slide."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from dubito.demo.answers import answer_truly, can_answer, has_learned_first, taught
from dubito.study.vocabulary import View
from dubito_app.window.labelling.segment.workspace import MaskWorkspace

ANSWERS = 3
MIN_TRAINING_SECONDS = 25
"""Before the comparison. On a slow laptop, the first rounds change next to nothing."""


@dataclass(frozen=True)
class Step:
    title: str
    words: str
    show: Callable[[MaskWorkspace], object] = lambda workspace: None
    waits_for: Callable[[MaskWorkspace], bool] = lambda workspace: workspace.editor.item is not None
    is_scoring: bool = False


def _overlays(workspace: MaskWorkspace, outlines: bool, heat: bool, labels: bool = False) -> None:
    panel = workspace.overlays
    panel.reveal(panel.prediction)
    for controls, is_on in (
        (panel.prediction, outlines),
        (panel.heat, heat),
        (panel.label, labels),
    ):
        controls.visible.setChecked(is_on)


def _slide(workspace: MaskWorkspace, heat: bool) -> None:
    _overlays(workspace, outlines=False, heat=heat)
    workspace.canvas.show_whole_image()


def _nuclei(workspace: MaskWorkspace) -> None:
    _overlays(workspace, outlines=True, heat=False)
    workspace.canvas.fit()


def _queue(workspace: MaskWorkspace) -> None:
    _overlays(workspace, outlines=True, heat=True)
    workspace.queues.show_view(View.ALL)
    workspace.canvas.fit()


def _teach(workspace: MaskWorkspace) -> None:
    _overlays(workspace, outlines=True, heat=True, labels=True)
    workspace.queues.setCurrentWidget(workspace.queues.label)


def _is_ready(workspace: MaskWorkspace) -> bool:
    return workspace.editor.item is not None and not workspace.queues.current.is_loading


def _answer(number: int, workspace: MaskWorkspace) -> None:
    """Unless the presenter has given so many answers, or the tour has been here before.

    A field that the presenter has begun to correct is left alone.
    """
    session = workspace.session
    if len(taught(session)) >= number or not session.writable:
        return
    waiting = workspace.editor.item, *workspace.queues.label.following(None, 15)
    if item := next((i for i in waiting if i and can_answer(session, i)), None):
        workspace.navigator.go_to(item.id)
        answer_truly(session, item)
        workspace.labelled_elsewhere()


def _has_learned(workspace: MaskWorkspace) -> bool:
    active = workspace.loop_bridge.active
    trained = sum(version.figures.train_seconds for version in workspace.loop_bridge.versions)
    return (
        active is not None
        and trained >= MIN_TRAINING_SECONDS
        and has_learned_first(workspace.session, active.id, ANSWERS)
    )


def first_words(workspace: MaskWorkspace) -> str:
    if taught(workspace.session):
        return "This demo has been taught already. Press Reset to begin with the untaught model."
    return STEPS[0].words


STEPS = (
    Step(
        "A synthetic Ki-67 slide",
        "A program drew it, so every nucleus is known. Nothing here is prerecorded: the model "
        "works and learns as you watch.",
        partial(_slide, heat=False),
    ),
    Step(
        "From the slide to its nuclei",
        "The starter model outlines them with no teaching. It does not yet know that the small, "
        "dark lymphocytes are no tumour.",
        _nuclei,
    ),
    Step(
        "Where it is unsure",
        "Bright marks are doubt, on one scale for every image. They gather where the section is "
        "blurred, faint or hazy.",
        partial(_slide, heat=True),
    ),
    Step(
        "The Review queue", "The least sure fields come first. A pathologist begins here.", _queue
    ),
    Step(
        "Does doubt find the mistakes?",
        "Measured now, on fields that the model never learns from.",
        lambda workspace: workspace.trust.show_view(at_review=True),
    ),
    Step(
        "Teach it",
        "Correct three fields yourself: X deletes a lymphocyte, and Enter accepts. Or go on, and "
        "the known truth answers for you.",
        _teach,
    ),
    *(
        Step(
            f"Answer {number} of {ANSWERS}",
            "Unless you have answered yourself, the generator’s own truth labels a field. The "
            "model learns from it.",
            partial(_answer, number),
            _is_ready,
        )
        for number in range(1, ANSWERS + 1)
    ),
    Step(
        "Before and after",
        "The comparison opens once the model has learned from all three for half a minute. "
        "Learning must not be paused.",
        lambda workspace: workspace.trust.show_comparison(None, 1),
        _has_learned,
    ),
    Step(
        "An image from the audience",
        "Drop any image on this window. If it is unlike those that the model knows, Dubito says "
        "so.",
        _teach,
    ),
    Step(
        "The model’s card",
        "What it learned from, how good it is, and where it must not be trusted.",
        lambda workspace: workspace.trust.show_card(),
    ),
    Step(
        "From outlines to a score",
        "The model’s positive index, and the hotspot. Click a nucleus to flip it. Reset "
        "puts the demo back for the next audience.",
        is_scoring=True,
    ),
)
