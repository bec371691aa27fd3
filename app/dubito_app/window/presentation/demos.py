"""What the Demo menu does."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from dubito.demo.catalogue import DEFAULT_DEMO, DEMOS
from dubito.demo.studies import demo_folder, demo_in, must_be_made, prepare_demo
from dubito.errors import DubitoError
from dubito.steps import Progress
from dubito.study.vocabulary import View
from dubito_app import user_folders
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.viewer.canvas import Canvas
from dubito_app.window.actions.actions import Actions
from dubito_app.window.preferences import Place, Preferences
from dubito_app.window.presentation.demo_dialogs import DemoChooser, show_first_picture
from dubito_app.window.presentation.demo_samples import SampleGetter
from dubito_app.window.presentation.tour import Tour
from dubito_app.window.presentation.tour_bar import TourInvitation
from dubito_app.window.status import StatusLine
from dubito_app.window.study_view import StudyView
from dubito_app.window.training.loop_bridge import TORCH_THREAD
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.jobs import Jobs


class Demos:
    def __init__(
        self,
        tour: Tour,
        status: StatusLine,
        actions: Actions,
        jobs: Jobs,
        preferences: Preferences,
        open_study: Callable[[Path], None],
        leave_study: Callable[[Callable[[], object]], object],
    ) -> None:
        self.tour, self._actions, self._jobs, self._preferences = tour, actions, jobs, preferences
        self._open_study, self._leave_study = open_study, leave_study
        self._status = status
        self._wants_tour = self._is_new = False
        self._opening: str | None = None
        status.tour.setDefaultAction(actions["tour"])
        status.other_demos.clicked.connect(self.choose)

    def bind(self, view: StudyView | None) -> None:
        """For the study that is open, if any."""
        folder = view.session.folder if view else None
        key = demo_in(folder) if folder else None
        if view and key and key == self._opening and DEMOS[key].has_model and not self.tour.is_on:
            _show_all_once(view.canvas)
        if view and key and key == self._opening and self._is_new and not PRIVACY_MODE.is_on:
            view.image_area.put_on_top(TourInvitation(self._actions["tour"]))
        self._opening = None if view else self._opening
        self._status.show_credit(DEMOS[key].credit if key else "")
        self._actions.bind(
            {
                **{f"demo_{name}": partial(self.open, name) for name in DEMOS},
                "demo": partial(self.open, DEFAULT_DEMO),
                "tour": self.tour.begin if folder else self._open_with_tour,
            }
        )
        # In a copy of a demo, Reset would delete work that is not on screen.
        if key is not None and folder == demo_folder(user_folders.demos(), key).resolve():
            self._actions.bind({"reset_demo": partial(self.open, key, afresh=True)})

    def choose(self) -> None:
        chooser = DemoChooser(self._status.window())
        chooser.chosen.connect(self.open)
        dialogs.present(chooser)

    def open(self, key: str, afresh: bool = False) -> None:
        """If its images are missing, the open study stays until the user has got them."""
        self._wants_tour = self.tour.is_on
        leave = partial(self._leave_study, partial(self._prepare, key, afresh))
        SampleGetter(self._status.window(), self._jobs, key, afresh, leave).get()

    def _prepare(self, key: str, afresh: bool) -> None:
        home = user_folders.demos()
        is_slow = must_be_made(home, key, afresh)
        is_new = afresh or not demo_folder(home, key).exists()

        def work(progress: Progress) -> Path:
            prepare = partial(prepare_demo, home, key, afresh, progress=progress)
            return TORCH_THREAD.submit(prepare).result() if is_slow else prepare()

        def refused(error: DubitoError) -> None:
            if not self._jobs.cancelled:
                dialogs.tell(self._status.window(), "The demo cannot be opened", str(error))

        show = partial(self._show, key, is_new)
        if is_slow:
            dress = partial(show_first_picture, key=key)
            self._jobs.start("Making the demo", work, show, refused=refused, dress=dress)
        else:
            self._jobs.start("Opening the demo", work, show, can_stop=False)

    def _show(self, key: str, is_new: bool, folder: Path) -> None:
        if is_new:
            self._preferences.forget_place(folder.resolve())
        if DEMOS[key].has_model and self._preferences.place_in(folder.resolve()) is None:
            place = Place(next(iter(DEMOS[key].first_fields), 0), in_review=True, view=View.ALL)
            self._preferences.remember_place(folder.resolve(), place)
        if self._wants_tour:
            self.tour.begin()
        self._opening, self._is_new = key, is_new
        self._open_study(folder)

    def _open_with_tour(self) -> None:
        self.open(DEFAULT_DEMO)
        self._wants_tour = True


def _show_all_once(canvas: Canvas) -> None:
    """One field alone would not say what the picture is of."""

    def show() -> None:
        if canvas.item is not None:
            canvas.item_shown.disconnect(show)
            if canvas.item.image.grid is not None:
                canvas.show_whole_image()
                canvas.hold_pose(canvas.pose)

    canvas.item_shown.connect(show)
    show()
