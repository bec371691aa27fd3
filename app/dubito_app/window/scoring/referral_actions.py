"""Referring the pool in hand to a colleague, replying, and reading the answer."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QComboBox, QDialog, QFormLayout, QLineEdit, QWidget

from dubito.errors import DubitoError
from dubito.reports import case_text
from dubito.service.cases import referrals
from dubito.service.session import Session
from dubito.service.team.people import team_members
from dubito.study.records import TeamMessage
from dubito.study.vocabulary import MessageKind
from dubito.text import MAX_COMMENT
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.actions.actions import Actions
from dubito_app.window.scoring.slide_controller import SlideController
from dubito_app.window.scoring.worklist_controller import WorklistController
from dubito_app.window.team import notices
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.advice import Advice


class ReferralDialog(QDialog):
    """It stays open if what was typed cannot be sent."""

    def __init__(
        self,
        parent: QWidget,
        send: Callable[[str, str | None], None],
        *,
        title: str,
        prompt: str,
        button: str,
        recipients: list[str] | None = None,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(520)
        self._send = send
        self.words, self.to = QLineEdit(maxLength=MAX_COMMENT), QComboBox()
        self.words.setAccessibleName(title)
        self.error = theme.label(role="error", wrap=True)
        form = QFormLayout(verticalSpacing=8)
        form.addRow(self.words)
        if recipients is not None:
            self.to.addItem("Any reviewer", None)
            for name in recipients:
                self.to.addItem(name, name)
            form.addRow("To", self.to)
        parts = theme.label(prompt, wrap=True), form, self.error, theme.dialog_buttons(self, button)
        self.setLayout(theme.column(*parts, margin=20, spacing=10))
        self.words.setFocus()

    def accept(self) -> None:
        try:
            self._send(self.words.text(), self.to.currentData())
        except DubitoError as error:
            self.error.setText(str(error))
            return
        super().accept()


class ReferralActions(QObject):
    changed = Signal()
    done = Signal(str)
    """It is time for the next slide."""
    advised = Signal(Advice)

    def __init__(
        self,
        window: QWidget,
        session: Session,
        controller: SlideController,
        worklist: WorklistController,
        actions: Actions,
    ) -> None:
        super().__init__(window)
        self._window, self._session, self._actions = window, session, actions
        self._controller, self._current, self._worklist = controller, controller.current, worklist
        self._announced: set[int] = set()
        worklist.changed.connect(self._announce_arrivals)
        if session.writable:
            ask = partial(controller.attempt, self._ask_to_refer)
            actions.bind({"refer": ask, "reply": self._ask_to_reply, "dismiss": self._dismiss})

    @property
    def question(self) -> Advice | None:
        if (asked := self._message(MessageKind.QUESTION)) is None:
            return None
        return Advice(f"“{asked.sender}” asks: “{asked.text}”", "reply", urgent=True)

    @property
    def answer(self) -> Advice | None:
        if (overruled := self._message(MessageKind.STALE)) is not None:
            return Advice(overruled.text, "dismiss", urgent=True)
        if (said := self._message(MessageKind.ANSWER)) is None:
            return None
        return Advice(f"“{said.sender}” answers: “{said.text}”", "dismiss", urgent=True)

    def enable_actions(self) -> None:
        entry = self._worklist.current_entry
        is_referred = entry is not None and entry.question is not None
        self._actions.enable(reply=is_referred, dismiss=self.answer is not None)

    def _message(self, kind: MessageKind) -> TeamMessage | None:
        entry = None if PRIVACY_MODE.is_on else self._worklist.current_entry
        return entry.message if entry and entry.message and entry.message.kind is kind else None

    def _ask_to_refer(self) -> None:
        if (slide := self._current.slide) is None:
            return
        session, title = self._session, "Refer to a colleague"

        def refer(question: str, recipient: str | None) -> None:
            referrals.refer(session, slide.id, self._controller.editor.rater, question, recipient)
            self.changed.emit()
            after = "The answer will come to your list."
            after = after if session.member else "It waits in the list until it is signed."
            self.done.emit(f"Referred “{case_text.title(slide)}”. {after}")

        if session.member is None:
            words = "Your question, which shows with the case until it is signed:"
            attempt = self._controller.attempt
            dialogs.ask_text(
                self._window, title, words, "", lambda text: attempt(refer, text, None)
            )
            return
        others = [m.name for m in team_members(session) if m.may_review and m != session.member]
        words = "Your question, which shows with the case until it is answered or signed:"
        dialogs.present(
            ReferralDialog(
                self._window, refer, title=title, prompt=words, button="Refer", recipients=others
            )
        )

    def _ask_to_reply(self) -> None:
        if (slide := self._current.slide) is None or not (entry := self._worklist.current_entry):
            return

        def reply(text: str, _: str | None) -> None:
            rater = self._controller.editor.rater
            referrals.reply_to_referral(self._session, slide.id, rater, text)
            self.changed.emit()
            self.done.emit(f"Replied on “{case_text.title(slide)}”. It is still to be signed.")

        asked = self.question.text if self.question else case_text.referral(entry)
        dialogs.present(
            ReferralDialog(self._window, reply, title="Reply", prompt=asked, button="Reply")
        )

    def _dismiss(self) -> None:
        if (entry := self._worklist.current_entry) and entry.message:
            read = [slide.id for slide in entry.slides], entry.message.id
            if self._controller.attempt(referrals.dismiss_answers, self._session, *read):
                self._worklist.reload()

    def _announce_arrivals(self) -> None:
        """The one on the pool in hand shows in the banner anyway."""
        entries, own = self._worklist.entries or [], self._worklist.current_entry
        waiting = {entry.message.id: entry.message for entry in entries if entry.message}
        new = [waiting[k] for k in sorted(waiting.keys() - self._announced)]
        self._announced |= waiting.keys()
        if new and own is not None and own.message is None and not PRIVACY_MODE.is_on:
            self.advised.emit(notices.on_case_arrival(new[-1]))
