"""What every view of an open study has: the image, the model's thread, and the files."""

from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QPointF, QTimer, Signal
from PySide6.QtWidgets import QMainWindow, QWidget

from dubito.demo.studies import demo_in
from dubito.errors import StorageError
from dubito.service.folders import back_up_if_due
from dubito.service.session import Session
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.viewer.instruments import microscope_mpp
from dubito_app.viewer.tile_cache import Tile, TileCache
from dubito_app.viewer.view_box import Pose
from dubito_app.window.actions.actions import Actions
from dubito_app.window.actions.table import POWERS
from dubito_app.window.files.file_actions import FileActions
from dubito_app.window.preferences import Preferences
from dubito_app.window.presentation.figure import ask_to_save_figure
from dubito_app.window.presentation.layout import PresenterLayout
from dubito_app.window.team import notices
from dubito_app.window.training.loop_bridge import LoopBridge
from dubito_app.window.viewing.angles import AngleKeeper
from dubito_app.window.viewing.line_list import LineList
from dubito_app.window.viewing.line_tool import LineTool
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.advice import Advice
from dubito_app.window.widgets.channel_panel import ChannelPanel, Measuring
from dubito_app.window.widgets.displays import Displays
from dubito_app.window.widgets.image_area import ImageArea
from dubito_app.window.widgets.image_panel import ImagePanel
from dubito_app.window.widgets.panels import Panels
from dubito_app.workers import Pool, close_pools

SETTLE_MILLISECONDS = 50
_NOTICE_MILLISECONDS = 6000
_FIRST_BACKUP_MILLISECONDS, _BACKUP_CHECK_MILLISECONDS = 10_000, 300_000


class Viewpoint(NamedTuple):
    """What a person is looking at, which goes with them from one view of a study to the other."""

    image_id: int
    frame: int
    pose: Pose
    is_check: bool = False
    """Whether they have yet to answer it without the model in sight."""


class StudyView(QMainWindow):
    counted = Signal()
    """What `progress` says has changed."""

    panels: Panels | PresenterLayout
    overlay_controls: QWidget

    def __init__(
        self,
        session: Session,
        actions: Actions,
        preferences: Preferences,
        image_area: ImageArea,
        file_actions: type[FileActions],
    ) -> None:
        super().__init__()
        self.session = session
        self._is_presenting = PRIVACY_MODE.is_on
        self._actions = actions
        self._preferences = preferences
        self.loop_bridge = LoopBridge(self, session.runner)
        self.image_area, self.canvas = image_area, image_area.canvas
        self.setCentralWidget(image_area)
        self.displays = Displays(self, session.images, preferences.displays)
        self.channel_panel = ChannelPanel(session, actions, self._cell_at)
        self._angles = AngleKeeper(session, self.canvas)
        self.lines = LineTool(session, self.canvas, actions, preferences, self._undo_depth)
        self.line_list = LineList(self.lines, actions)
        self.image_panel = ImagePanel(self.displays, actions, self.line_list, self.channel_panel)
        self.file_actions = file_actions(
            self, session, preferences, lambda: self.canvas.item.image if self.canvas.item else None
        )
        self._notice: Advice | None = None
        self._link_trouble: Advice | None = None
        self._notice_timer = QTimer(self, singleShot=True, interval=_NOTICE_MILLISECONDS)
        self._notice_timer.timeout.connect(self._clear_notice)

    @property
    def is_ready(self) -> bool:
        """Whether all that the first image will show is on screen."""
        raise NotImplementedError

    @property
    def progress(self) -> str:
        """How much of the study is done."""
        raise NotImplementedError

    @property
    def viewpoint(self) -> Viewpoint | None:
        item = self.canvas.item
        return Viewpoint(item.image.id, item.frame, self.canvas.pose) if item else None

    def look_at(self, viewpoint: Viewpoint) -> None:
        """Just after the view has been made."""
        raise NotImplementedError

    def settle(self) -> None:
        """Just after the view has been put into the window."""
        restore = partial(self.restoreState, self._preferences.layout(self._actions.kind))
        # Once more when the view has its own size, since Qt scales the panels until then.
        QTimer.singleShot(
            SETTLE_MILLISECONDS,
            self,
            restore if not self._is_presenting and restore() else self.panels.resize,
        )
        self.canvas.setFocus()

    def require_saved(self) -> None:
        """Raises StorageError if closing would lose work."""

    def rater_changed(self) -> None:
        """For what depends on who is working."""

    def fill(self, images: list[Path], table: Path | None) -> None:
        """Of a study that has just been made."""
        if images:
            self.file_actions.add(images, table)

    def notify(self, text: str, urgent: bool = False) -> None:
        self._advise_briefly(Advice(text, urgent=urgent))

    def _advise_briefly(self, advice: Advice) -> None:
        self._notice = advice
        self._notice_timer.start()
        self._refresh()

    def shut_down(self) -> None:
        if not self._is_presenting:
            self._preferences.remember_layout(self._actions.kind, self.panels.state())
        self._angles.save()
        self.loop_bridge.stop()
        self.file_actions.jobs.cancel()
        for timer in self.findChildren(QTimer):
            timer.stop()
        close_pools(self)
        for pictures in self.findChildren(TileCache):
            pictures.keep_only(())  # The view itself may never be collected.

    def _refresh(self) -> None:
        """Bring the advice, and which actions are enabled, up to date."""
        raise NotImplementedError

    def _study_changed(self) -> None:
        raise NotImplementedError

    def _show_image(self, image_id: int) -> None:
        raise NotImplementedError

    def _undo_depth(self) -> int:
        """How many steps the view's own Undo could take back. Rulers take turns with those."""
        raise NotImplementedError

    def _cell_at(self, level0: QPointF) -> Measuring | None:
        """The work that measures the cell at a point, in a view that has cells."""
        return None

    def _save_figure(self) -> None:
        ask_to_save_figure(self.image_area.canvases, self.notify)

    def _follow_link(self) -> None:
        """Each gesture changes the link's state, and only trouble shows in the banner."""
        if (trouble := notices.on_link(self.session)) != self._link_trouble:
            self._link_trouble = trouble
            self._notice = trouble and self._notice  # It may say that there is no connection.
            self._refresh()

    def _tell_of_refusal(self, reason: str) -> None:
        """It may be of an item that has long left the screen, so a passing notice would not do."""
        if self.findChild(dialogs.Message) is None:
            words = f"The study’s computer did not take one of your changes. {reason}"
            dialogs.tell(self, "A change was not stored", words)

    def _follow_channels(self) -> None:
        self.channel_panel.follow(self.canvas.item.image if self.canvas.item else None)

    def _keep_backups(self) -> None:
        def report(future: Future[None]) -> None:
            try:
                future.result()
            except StorageError as error:
                self.notify(f"No backup could be made. {error}", urgent=True)

        def look_again() -> None:
            timer.start(_BACKUP_CHECK_MILLISECONDS)
            pool.run(partial(back_up_if_due, self.session), report)

        pool, timer = Pool(self, threads=1), QTimer(self, singleShot=True)
        timer.timeout.connect(look_again)
        timer.start(_FIRST_BACKUP_MILLISECONDS)

    def _take_panels(self, panels: Panels | PresenterLayout) -> None:
        """Call it once all the parts exist."""
        self.panels, file_actions = panels, self.file_actions
        self.canvas.display_for = self.displays.for_file
        self.canvas.pointed.connect(self.displays.probe)
        self.canvas.window_dragged.connect(self.displays.drag)
        self.canvas.pictures.arrived.connect(self._picture_arrived)
        self.displays.probed.connect(self.image_area.show_value)
        self.displays.changed.connect(self.canvas.redisplay)
        self.canvas.pointed.connect(self.channel_panel.point_at)
        self.lines.advised.connect(self._advise_briefly)
        self.lines.used.connect(self._refresh)
        self.channel_panel.announced.connect(self.notify)
        self.channel_panel.changed.connect(self._refresh)
        self.displays.image_changed.connect(self._follow_channels)
        self.loop_bridge.rolled_back.connect(self._follow_channels)
        file_actions.jobs.ended.connect(self._follow_channels)
        self.loop_bridge.progressed.connect(self._refresh)
        self.loop_bridge.link_changed.connect(self._follow_link)
        self.loop_bridge.refused.connect(self._tell_of_refusal)
        self.loop_bridge.left_out.connect(file_actions.check_links_soon)
        file_actions.jobs.ended.connect(self._study_changed)
        file_actions.reported.connect(self.notify)
        file_actions.links_checked.connect(self._refresh)
        if self._is_presenting or demo_in(self.session.folder):
            file_actions.added_one.connect(self._clear_notice)
            file_actions.added_one.connect(self._show_image)
        self._actions.bind(
            {"panels": panels.toggle_all, "reset_panels": panels.reset, "figure": self._save_figure}
        )
        if self.session.writable and not self.session.is_remote:
            self._keep_backups()
            self._actions.bind(
                {
                    "add_folder": file_actions.ask_for_folder,
                    "add_files": file_actions.ask_for_files,
                    "patients": file_actions.ask_for_patients,
                    "scale": file_actions.ask_for_scale,
                    "channel": lambda: file_actions.ask_for_channel(self.channel_panel.channels),
                    "remove": file_actions.remove_image,
                    "relink": file_actions.offer_relinking,
                }
            )

    @property
    def _unreadable(self) -> str | None:
        """Why the image on screen cannot be shown."""
        item = self.canvas.item
        return self.canvas.pictures.failures.get(item.image.file) if item else None

    def _enable_shared(self, editable: bool) -> None:
        item = self.canvas.item
        has_power = bool(item and microscope_mpp(item.image))
        self._actions.enable(
            scale=editable,
            channel=self.channel_panel.channels is not None,
            **dict.fromkeys(("remove", "figure"), item is not None),
            relink=bool(self.file_actions.broken),
            **{f"power_{power}": has_power for power in POWERS},
        )

    def _picture_arrived(self, tile: Tile) -> None:
        if tile.file in self.canvas.pictures.failures:
            self.file_actions.check_links_soon()
            self._refresh()

    def _clear_notice(self) -> None:
        self._notice = None
        self._refresh()
