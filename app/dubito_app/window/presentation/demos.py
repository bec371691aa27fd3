"""What the Demo menu does."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from dubito.demo.catalogue import DEFAULT_DEMO, DEMOS
from dubito.demo.studies import demo_in, prepare_demo
from dubito_app import user_folders
from dubito_app.window.actions.actions import Actions
from dubito_app.window.preferences import Preferences
from dubito_app.window.presentation.tour import Tour
from dubito_app.window.turns import Turns
from dubito_app.window.widgets.jobs import Jobs


class Demos:
    def __init__(
        self,
        tour: Tour,
        actions: Actions,
        jobs: Jobs,
        preferences: Preferences,
        turns: Turns,
        open_study: Callable[[Path], None],
        leave_study: Callable[[Callable[[], object]], object],
    ) -> None:
        self.tour, self._actions, self._jobs, self._preferences = tour, actions, jobs, preferences
        self._turns, self._open_study, self._leave_study = turns, open_study, leave_study
        self._open_key: str | None = None

    def bind(self, folder: Path | None) -> None:
        """For the study that is open, if any."""
        key = self._open_key = demo_in(folder) if folder else None
        self._actions.bind(
            {
                **{f"demo_{name}": partial(self.open, name) for name in DEMOS},
                "demo": partial(self.open, DEFAULT_DEMO),
                "tour": self._take_tour,
            }
        )
        if key is not None:
            self._actions.bind({"reset_demo": partial(self.open, key, afresh=True)})
        if key == DEFAULT_DEMO:
            self.tour.resume()

    def open(self, key: str, afresh: bool = False) -> None:
        def show(folder: Path) -> None:
            if afresh:
                self._preferences.forget_place(folder.resolve())
            self._open_study(folder)
            self._turns.add(begin_tour)

        def begin_tour() -> None:
            if self._open_key == DEFAULT_DEMO:
                self.tour.begin()

        making = lambda _: prepare_demo(user_folders.demos(), key, afresh)  # noqa: E731
        self._leave_study(
            partial(self._jobs.start, "Preparing the demo", making, show, can_stop=False)
        )

    def _take_tour(self) -> None:
        if self._open_key == DEFAULT_DEMO:
            self.tour.begin()
        else:
            self.open(DEFAULT_DEMO)
