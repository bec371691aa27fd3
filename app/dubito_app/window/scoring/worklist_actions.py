"""What is done to the slides as a whole: going through them, finding one, and recounting."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from dubito.service.cases.counting import restart_counting
from dubito.service.cases.worklist import Case, entry_of
from dubito.service.session import Session
from dubito_app.window.actions.actions import Actions
from dubito_app.window.scoring.case_list import CaseList
from dubito_app.window.scoring.slide_controller import SlideController
from dubito_app.window.scoring.worklist_controller import WorklistController
from dubito_app.window.widgets.jobs import Jobs


class WorklistActions(QObject):
    wanted = Signal(int)
    """The slide's id."""
    said = Signal(str)

    def __init__(
        self,
        session: Session,
        controller: SlideController,
        worklist: WorklistController,
        shown: CaseList,
        actions: Actions,
        jobs: Jobs,
    ) -> None:
        super().__init__(controller)
        self._controller, self._current = controller, controller.current
        self._worklist, self._list, self._actions = worklist, shown, actions
        self._passed: set[int] = set()
        """The slides that have been moved on from."""
        shown.chosen.connect(self.wanted)
        actions.bind(
            {
                "next_case": partial(self._step, 1),
                "previous_case": partial(self._step, -1),
                "next_patient": partial(self._step_case, 1),
                "previous_patient": partial(self._step_case, -1),
                "find_case": self._begin_search,
            }
        )
        if session.writable:
            actions.bind(
                {
                    "recount_all": partial(
                        jobs.start,
                        "Starting the count again",
                        lambda _: restart_counting(session),
                        lambda _: None,
                    ),
                    "stop_counting": lambda: worklist.set_stopped(not worklist.is_stopped),
                }
            )

    def enable_actions(self, active_id: int | None) -> None:
        entries, own = self._list.entries, self._worklist.current_entry
        counted = [m.slide for entry in entries if entry.is_open for m in entry.unsigned]
        outdated = {slide.id for slide in counted if slide.version_id not in (None, active_id)}
        has_several = len(entries) > 1 or any(len(entry.members) > 1 for entry in entries)
        self._actions.enable(
            **dict.fromkeys(("next_case", "previous_case"), has_several),
            **dict.fromkeys(("next_patient", "previous_patient"), len(entries) > 1),
            export=bool(entries),
            recount=own is not None and any(slide.id in outdated for slide in own.slides),
            recount_all=bool(outdated),
        )

    def move_on(self, words: str) -> None:
        """To the patient's next marker, or else to what is most urgent, but never back."""
        self._list.hold_order(False)
        own = self._worklist.current_entry
        self._passed |= {slide.id for slide in own.slides} if own else set()
        cases = sorted(self._list.cases, key=lambda case: not self._holds_current(case))
        waiting = (entry for case in cases for entry in case.pools if entry.is_open)
        if entry := next((e for e in waiting if e.slide.id not in self._passed), None):
            self.wanted.emit(entry.slide.id)
        self.said.emit(words)

    def open_found(self) -> None:
        """The first that the search has found."""
        if self._list.rows:
            self.wanted.emit(self._list.rows[0].slide.id)

    def _step(self, by: int) -> None:
        """Slides that are left out are passed over."""
        own_id = self._current.slide_id
        ids = [
            slide.id
            for case in self._list.cases
            for entry in case.pools
            for slide in entry.slides
            if slide.left_out is None or slide.id == own_id
        ]
        self._go(ids, ids.index(own_id) if own_id in ids else None, by)

    def _step_case(self, by: int) -> None:
        cases = self._list.cases
        place = next((k for k, case in enumerate(cases) if self._holds_current(case)), None)
        self._go([case.pools[0].slide.id for case in cases], place, by)

    def _go(self, slide_ids: list[int], place: int | None, by: int) -> None:
        if slide_ids:
            self._list.hold_order(True)
            wanted = min(by, 0) if place is None else place + by
            self.wanted.emit(slide_ids[wanted % len(slide_ids)])

    def _holds_current(self, case: Case) -> bool:
        return entry_of(case.pools, self._current.slide_id) is not None

    def _begin_search(self) -> None:
        self._list.search.setFocus()
        self._list.search.selectAll()
