"""Asking a reviewer about the item in hand, and a reviewer's verdict on its label."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QPointF

from dubito.editing.draft import Draft
from dubito.service.labelling.answers import Remark
from dubito.service.labelling.editor import Editor
from dubito.service.session import Session
from dubito.service.team.people import team_members
from dubito.study.records import Spot
from dubito.study.vocabulary import Status
from dubito_app.viewer.canvas import Canvas
from dubito_app.viewer.pin import Pin
from dubito_app.viewer.pyramid import to_qt
from dubito_app.window.labelling.note_dialog import NoteDialog
from dubito_app.window.labelling.submit_actions import SubmitActions
from dubito_app.window.widgets import dialogs
from dubito_app.workers import Pool


class TeamActions(QObject):
    def __init__(
        self,
        session: Session,
        editor: Editor,
        canvas: Canvas,
        answers: SubmitActions,
        draft: Callable[[], Draft | None],
    ) -> None:
        super().__init__(canvas)
        self._session, self._editor, self._canvas = session, editor, canvas
        self._answers, self._draft = answers, draft
        self._pointer: QPointF | None = None
        self.pin = Pin(canvas)
        canvas.pointed.connect(partial(setattr, self, "_pointer"))
        if session.is_remote:  # So that a question can be asked without a connection.
            Pool(self, threads=1).run(partial(team_members, session), lambda _: None)

    def show_pin(self, is_hidden: bool) -> None:
        item = self._editor.item
        said = item and (item.message or (item.review if item.is_sent_back else None))
        self.pin.put(said.spot if said and not is_hidden else None)

    def ask(self) -> None:
        def send(dialog: NoteDialog) -> None:
            question = Remark(
                status=Status.REFERRED,
                comment=dialog.text,
                recipient=dialog.recipient,
                spot=dialog.pin.spot,
            )
            self._answers.submit(partial(self._editor.remark, question))

        own = self._session.member
        others = [m.name for m in team_members(self._session) if m.may_review and m != own]
        self._write(send, "Ask a pathologist", "Your question", "Ask", others)

    def approve(self) -> None:
        self._answers.submit(self._editor.approve)

    def send_back(self) -> None:
        def send(dialog: NoteDialog) -> None:
            self._answers.submit(partial(self._editor.send_back, dialog.text, dialog.pin.spot))

        rater = self._editor.item.rater if self._editor.item else ""
        self._write(send, "Send the label back", f"What should “{rater}” change?", "Send back")

    def _write(
        self,
        send: Callable[[NoteDialog], None],
        title: str,
        prompt: str,
        button: str,
        recipients: list[str] | None = None,
    ) -> None:
        if (item := self._editor.item) is None:
            return
        words = {"title": title, "prompt": prompt, "button": button}
        dialog = NoteDialog(self._canvas, self._session, item, recipients=recipients, **words)
        dialog.put_pin(self._pointed_at())
        dialog.accepted.connect(partial(send, dialog))
        dialogs.present(dialog)
        dialog.show_as(self._canvas, self._draft())

    def _pointed_at(self) -> Spot | None:
        point, item = self._pointer, self._editor.item
        is_on_it = point is not None and item is not None and to_qt(item.level0).contains(point)
        return (point.x(), point.y()) if point is not None and is_on_it else None
