"""What is done to the cases as a whole: going through them, cut-offs, spot checks, recounting."""

from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from dubito.errors import DubitoError
from dubito.quantify.protocol import typed_numbers
from dubito.scoring.field_detector import restart_outdated
from dubito.scoring.worklist import ReviewPriority, WorklistEntry, draw_spot_checks
from dubito.study.study import Study
from dubito_app.messages import counted
from dubito_app.window.actions.actions import Actions
from dubito_app.window.scoring.case_list import CaseList
from dubito_app.window.scoring.case_session import CaseSession
from dubito_app.window.scoring.worklist_controller import WorklistController


class WorklistActions(QObject):
    wanted = Signal(WorklistEntry)
    changed = Signal()
    said = Signal(str, bool)
    """With whether it is urgent."""

    def __init__(
        self,
        case_session: CaseSession,
        study: Study,
        worklist_controller: WorklistController,
        shown: CaseList,
        actions: Actions,
    ) -> None:
        super().__init__(case_session)
        self._case_session, self._study, self._worklist_controller, self._list = (
            case_session,
            study,
            worklist_controller,
            shown,
        )
        self._actions = actions
        self._passed: set[int] = set()
        """The cases that have been moved on from."""
        shown.chosen.connect(self.wanted)
        shown.cut_offs_typed.connect(self._take_cut_offs)
        shown.show_cut_offs(study.cases.protocol().cut_offs)
        shown.cut_offs.setEnabled(study.writable)
        actions.bind({"next_case": lambda: self._step(1), "previous_case": lambda: self._step(-1)})
        if study.writable:
            actions.bind(
                {
                    "recount_all": self._count_all_again,
                    "stop_counting": lambda: worklist_controller.set_stopped(
                        not worklist_controller.is_stopped
                    ),
                    "check_cases": self._draw_spot_checks,
                }
            )

    def enable_actions(self, active_id: int | None) -> None:
        entries, case = self._list.entries, self._case_session.case
        unsigned = [entry.case for entry in entries if not entry.case.is_signed]
        outdated = {c.id for c in unsigned if c.version_id not in (None, active_id)}
        self._actions.enable(
            **dict.fromkeys(("next_case", "previous_case"), len(entries) > 1),
            export=bool(entries),
            recount=case is not None and case.id in outdated,
            recount_all=bool(outdated),
            check_cases=any(entry.priority is ReviewPriority.CLEAR for entry in entries),
        )

    def move_on(self, words: str) -> None:
        """To the case in most need, but not back to one that was put aside."""
        self._passed.add(self._case_session.case.id if self._case_session.case else 0)
        waiting = (
            entry for entry in self._worklist_controller.entries or () if not entry.case.is_signed
        )
        if entry := next((e for e in waiting if e.case.id not in self._passed), None):
            self.wanted.emit(entry)
        self.said.emit(words, False)

    def _step(self, by: int) -> None:
        listed, case = self._list.entries, self._case_session.case
        place = next((k for k, e in enumerate(listed) if case and e.case.id == case.id), -1)
        self.wanted.emit(listed[(place + by) % len(listed)])

    def _take_cut_offs(self, text: str) -> None:
        cases = self._study.cases
        try:
            cases.set_protocol(replace(cases.protocol(), cut_offs=typed_numbers(text)))
        except DubitoError as error:
            self.said.emit(str(error), True)
        self._list.show_cut_offs(cases.protocol().cut_offs)
        self.changed.emit()

    def _draw_spot_checks(self) -> None:
        drawn = counted(draw_spot_checks(self._study, self._list.entries), "clear case")
        self.changed.emit()
        self.said.emit(f"Drew {drawn} at random. They now stand higher in the list.", False)

    def _count_all_again(self) -> None:
        restart_outdated(self._study)
        self.changed.emit()
