"""Signing a pool: accept its count, override it, or find it not assessable."""

import re
from dataclasses import replace
from typing import NamedTuple

from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QFormLayout,
    QLineEdit,
    QRadioButton,
    QWidget,
)

from dubito.errors import DubitoError
from dubito.quantify.protocol import Compartment, Score, typed_numbers
from dubito.reports import case_text, worklist_text
from dubito.service.cases.signing import OWN_PERCENTAGE, Decision, Signature, UnsignedResult
from dubito.service.cases.worklist import has_failed
from dubito.text import MAX_COMMENT
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.scoring.case_rows import pool_title
from dubito_app.window.scoring.her2_choice import Her2Choice

_FINAL = (
    "Signing freezes the result with its nuclei, regions, thresholds and model version. Nothing "
    "changes it afterwards: an amendment is a new result beside it."
)
_SLIDES_LISTED = 8
_UNDER_ONE = re.compile(r"\s*(<|under|below|less than)\s*1\s*%?\s*", re.IGNORECASE)


class Typed(NamedTuple):
    own_index: str
    intensity: int
    reason: str


class SignDialog(QDialog):
    def __init__(
        self, parent: QWidget, unsigned: UnsignedResult, rater: str, is_name_fixed: bool = False
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Sign off")
        self.setMinimumWidth(500)
        self._score = score = unsigned.score
        titles = "Accept this result", "Override it with my own", "Not assessable"
        self.decisions = {k: QRadioButton(title) for k, title in zip(Decision, titles, strict=True)}
        self.own_index = QLineEdit(placeholderText="Percent")
        self.own_index.setFixedWidth(90)
        self.own_index.setAccessibleName("Your own percentage")
        self.intensity = QComboBox()
        self.intensity.addItems(["Intensity, for Allred", "Weak", "Moderate", "Strong"])
        self.intensity.setAccessibleName("The usual intensity of the positive cells")
        self.reason, self.rater = QLineEdit(maxLength=MAX_COMMENT), QLineEdit(rater)
        self.error = theme.label(role="error", wrap=True)
        number, meaning = case_text.full_headline(score)
        accept, override, give_up = self.decisions.values()
        has_result = any(score.whole.amounts) or score.audit is not None
        self._may_accept = has_result and Decision.ACCEPTED not in unsigned.refusals
        self.her2 = Her2Choice(score) if score.basis.compartment is Compartment.MEMBRANE else None
        if self.her2 is None:
            has_allred = Score.ALLRED in score.basis.scores
            fields = (self.own_index, self.intensity) if has_allred else (self.own_index,)
            choices = theme.column(accept, theme.row(override, *fields, None), give_up)
        else:
            choices = theme.column(self.her2, give_up)
        self.vouches = QCheckBox("I am sure of the frames. Let the model learn from them.")
        self.question = theme.label(case_text.referral(unsigned.pool), "strong", wrap=True)
        self.parts = theme.label("\n".join(_parts(unsigned)), wrap=True)
        form = QFormLayout(verticalSpacing=8)
        form.addRow("Reason", self.reason)
        self.signer = theme.label(rater, "strong") if is_name_fixed else self.rater
        form.addRow("Signed by", self.signer)
        self.setLayout(
            theme.column(
                theme.label(pool_title(unsigned.pool), "strong", wrap=True),
                theme.row(theme.label(number, "title"), theme.label(meaning), None, spacing=16),
                self.parts,
                theme.label(" ".join(unsigned.caveats), "error", wrap=True),
                self.question,
                choices,
                self.vouches,
                form,
                theme.label(_FINAL, "muted", wrap=True),
                self.error,
                theme.dialog_buttons(self, "Sign"),
                margin=20,
                spacing=10,
            )
        )
        self.vouches.setVisible(unsigned.has_suspect_answers)
        for label in (self.question, self.parts):
            label.setVisible(bool(label.text()))
        for button in self.decisions.values():
            button.toggled.connect(self._follow)
        for edited in (self.own_index.textEdited, self.intensity.activated):
            edited.connect(lambda: override.setChecked(True))
        if self.her2 is not None:
            self._follow()
            # The space bar accepts a count, and so must choose no other score than the proposed.
            proposed = score.her2_proposal if self._may_accept else None
            (self.reason if proposed is None else self.her2.buttons[proposed]).setFocus()
            return
        accept.setEnabled(self._may_accept)
        self.error.setText(unsigned.refusals.get(Decision.ACCEPTED, ""))
        if self._may_accept:
            # Otherwise Enter, pressed twice too often, would sign the next patient unread.
            accept.setChecked(unsigned.is_routine)
            accept.setFocus()
        else:
            has_tumour = any(score.whole.amounts) and not score.audit_saw_no_tumour
            (override if has_tumour and not score.basis.refusal else give_up).setChecked(True)
            (self.own_index if override.isChecked() else self.reason).setFocus()

    @property
    def typed(self) -> Typed:
        return Typed(self.own_index.text(), self.intensity.currentIndex(), self.reason.text())

    def type_in(self, typed: Typed) -> None:
        self.own_index.setText(typed.own_index)
        self.intensity.setCurrentIndex(typed.intensity)
        self.reason.setText(typed.reason)
        if typed.own_index:
            self.decisions[Decision.OVERRIDDEN].setChecked(True)

    def signature(self) -> Signature:
        if self.her2 is not None and not self.decisions[Decision.NOT_ASSESSABLE].isChecked():
            agrees = self._may_accept and self.her2.chosen == self._score.her2_proposal
            decision = Decision.ACCEPTED if agrees else Decision.OVERRIDDEN
            return Signature(decision, self.rater.text(), self.reason.text(), her2=self.her2.chosen)
        if not (chosen := [k for k, button in self.decisions.items() if button.isChecked()]):
            raise DubitoError("Choose whether to accept this result. The space bar accepts it.")
        (decision,) = chosen
        signature = Signature(decision, self.rater.text(), self.reason.text())
        if decision is not Decision.OVERRIDDEN:
            return signature
        signature = replace(signature, own_intensity=self.intensity.currentIndex() or None)
        if _UNDER_ONE.fullmatch(self.own_index.text()):
            return replace(signature, is_under_one=True)
        try:
            (own,) = typed_numbers(self.own_index.text())
        except (DubitoError, ValueError):
            raise DubitoError(OWN_PERCENTAGE) from None
        return replace(signature, own_index=own)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """The held key that opened it must not sign too."""
        if not event.isAutoRepeat():
            super().keyPressEvent(event)

    def accept(self) -> None:
        try:
            self.signature().require_complete(self._score)
        except DubitoError as error:
            self.error.setText(str(error))
            return
        super().accept()

    def _follow(self) -> None:
        needing = (self.decisions[k] for k in (Decision.OVERRIDDEN, Decision.NOT_ASSESSABLE))
        is_needed = any(button.isChecked() for button in needing)
        self.reason.setPlaceholderText("Required" if is_needed else "Optional")


def _parts(unsigned: UnsignedResult) -> list[str]:
    """What the one number leaves unsaid: the hotspot, and each slide's own count."""
    pool, score = unsigned.pool, unsigned.score
    said = [] if has_failed(score) else case_text.hotspot_lines(score)
    if len(pool.members) > 1:
        said.append("The model’s count of each slide:")
        said += [
            f"    {PRIVACY_MODE.name(member.slide)}: {worklist_text.member_in_short(pool, member)}"
            for member in pool.members[:_SLIDES_LISTED]
        ]
        if more := pool.members[_SLIDES_LISTED:]:
            said.append(f"    The list of cases shows the other {len(more):,}.")
    return said
