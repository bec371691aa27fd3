"""What is done to the slides as a whole: going through them, cut-offs, recounting."""

from PySide6.QtCore import QObject, Signal

from dubito.quantify.protocol import typed_numbers
from dubito.service.cases.counting import restart_counting
from dubito.service.cases.protocol import change_protocol, protocol_of
from dubito.service.cases.worklist import WorklistEntry
from dubito.service.session import Session
from dubito_app.window.actions.actions import Actions
from dubito_app.window.scoring.case_list import CaseList
from dubito_app.window.scoring.slide_controller import SlideController
from dubito_app.window.scoring.worklist_controller import WorklistController


class WorklistActions(QObject):
    wanted = Signal(WorklistEntry)
    changed = Signal()
    said = Signal(str)

    def __init__(
        self,
        session: Session,
        controller: SlideController,
        worklist: WorklistController,
        shown: CaseList,
        actions: Actions,
    ) -> None:
        super().__init__(controller)
        self._session, self._controller, self._current = session, controller, controller.current
        self._worklist, self._list, self._actions = worklist, shown, actions
        self._passed: set[int | None] = set()
        """The slides that have been moved on from."""
        shown.chosen.connect(self.wanted)
        shown.cut_offs_typed.connect(self._take_cut_offs)
        shown.show_cut_offs(protocol_of(session).cut_offs)
        shown.cut_offs.setEnabled(session.writable)
        actions.bind({"next_case": lambda: self._step(1), "previous_case": lambda: self._step(-1)})
        if session.writable:
            actions.bind(
                {
                    "recount_all": self._count_all_again,
                    "stop_counting": lambda: worklist.set_stopped(not worklist.is_stopped),
                }
            )

    def enable_actions(self, active_id: int | None) -> None:
        entries, slide = self._list.entries, self._current.slide
        unsigned = [entry.slide for entry in entries if not entry.slide.is_signed]
        outdated = {c.id for c in unsigned if c.version_id not in (None, active_id)}
        self._actions.enable(
            **dict.fromkeys(("next_case", "previous_case"), len(entries) > 1),
            export=bool(entries),
            recount=slide is not None and slide.id in outdated,
            recount_all=bool(outdated),
        )

    def move_on(self, words: str) -> None:
        """To the slide of highest priority, but not back to one that was put aside."""
        self._passed.add(self._current.slide_id)
        waiting = (entry for entry in self._worklist.entries or () if not entry.slide.is_signed)
        if entry := next((e for e in waiting if e.slide.id not in self._passed), None):
            self.wanted.emit(entry)
        self.said.emit(words)

    def _step(self, by: int) -> None:
        listed, slide = self._list.entries, self._current.slide
        place = next((k for k, e in enumerate(listed) if slide and e.slide.id == slide.id), -1)
        self.wanted.emit(listed[(place + by) % len(listed)])

    def _take_cut_offs(self, text: str) -> None:
        self._controller.attempt(
            lambda: change_protocol(self._session, cut_offs=typed_numbers(text))
        )
        self._list.show_cut_offs(protocol_of(self._session).cut_offs)
        self.changed.emit()

    def _count_all_again(self) -> None:
        restart_counting(self._session)
        self.changed.emit()
