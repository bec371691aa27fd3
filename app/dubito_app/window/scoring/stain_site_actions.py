"""What a person can do about a slide whose stain does not suit its protocol."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from dubito.quantify.scored_slide import ScoreProvenance
from dubito.quantify.stain_site import Refusal
from dubito.reports.refusal_text import WHY
from dubito.service.cases.assigning import assign
from dubito.service.cases.protocol import overrule_refusal
from dubito.service.cases.worklist import pool_of
from dubito.service.session import Session
from dubito_app.messages import counted
from dubito_app.window.actions.actions import Actions
from dubito_app.window.scoring.slide_controller import SlideController
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.advice import Advice

_REMEDIES = {
    Refusal.NOT_DAB: "leave_out",
    Refusal.NOT_NUCLEAR: "as_her2",
    Refusal.NUCLEAR: "slide_patient",
}


class StainSiteActions(QObject):
    changed = Signal()

    def __init__(
        self, view: QWidget, session: Session, controller: SlideController, actions: Actions
    ) -> None:
        super().__init__(controller)
        self._view = view
        self._session, self._controller, self._actions = session, controller, actions
        if session.writable:
            actions.bind({"as_her2": self._score_as_her2, "grade_anyway": self._overrule})

    @property
    def advice(self) -> Advice | None:
        if (basis := self._basis) is None or basis.refusal is None:
            return None
        words = f"{WHY[basis.refusal]} If that is wrong, choose Case > Grade this slide anyway."
        return Advice(words, _REMEDIES[basis.refusal], urgent=True)

    def enable_actions(self) -> None:
        basis = self._basis
        self._actions.enable(
            as_her2=basis is not None and basis.refusal is Refusal.NOT_NUCLEAR,
            grade_anyway=bool(basis and (basis.refusal or basis.overruled)),
        )
        self._actions["grade_anyway"].setChecked(bool(basis and basis.overruled))

    @property
    def _basis(self) -> ScoreProvenance | None:
        current = self._controller.current
        return current.scored.score.basis if current.scored and current.is_editable else None

    def _score_as_her2(self) -> None:
        if (slide := self._controller.current.slide) is None:
            return

        def score() -> None:
            self._change(lambda: assign(self._session, [slide], marker="HER2"))

        pool = pool_of(self._session, replace(slide, marker="HER2"))
        if others := sum(other.id != slide.id for other in pool):
            words = (
                f"This patient has {counted(others, 'other HER2 slide')}, and all their cells "
                "will give one score. If this slide is another patient’s, correct that first under "
                "Case > This slide’s patient and marker."
            )
            title = "Add this slide to the patient’s HER2 score?"
            dialogs.ask(self._view, title, words, "Add it", score, lambda: None)
        else:
            score()

    def _overrule(self) -> None:
        if (basis := self._basis) and (slide := self._controller.current.slide):
            self._change(lambda: overrule_refusal(self._session, slide.id, basis.refusal))

    def _change(self, use_case: Callable[[], object]) -> None:
        self._controller.attempt(use_case)
        self.changed.emit()
