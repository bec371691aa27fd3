"""Signing a pool: accept its count, override it, or find it not assessable."""

from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QDialog, QFormLayout, QLineEdit, QRadioButton, QWidget

from dubito.errors import DubitoError
from dubito.quantify.protocol import Compartment, typed_numbers
from dubito.reports import case_text
from dubito.service.cases.signing import Decision, Signature, UnsignedResult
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


class SignDialog(QDialog):
    def __init__(self, parent: QWidget, unsigned: UnsignedResult, rater: str) -> None:
        super().__init__(parent)
        self.setWindowTitle("Sign off")
        self.setMinimumWidth(500)
        self._score = score = unsigned.score
        titles = "Accept this result", "Override it with my own", "Not assessable"
        self.decisions = {k: QRadioButton(title) for k, title in zip(Decision, titles, strict=True)}
        self.own_index = QLineEdit(placeholderText="Percent")
        self.own_index.setFixedWidth(90)
        self.own_index.setAccessibleName("Your own percentage")
        self.reason, self.rater = QLineEdit(maxLength=MAX_COMMENT), QLineEdit(rater)
        self.error = theme.label(role="error", wrap=True)
        number, meaning = case_text.full_headline(score)
        accept, override, give_up = self.decisions.values()
        has_result = any(score.whole.amounts) or score.audit is not None
        self._may_accept = has_result and Decision.ACCEPTED not in unsigned.refusals
        self.her2 = Her2Choice(score) if score.basis.compartment is Compartment.MEMBRANE else None
        if self.her2 is None:
            choices = theme.column(accept, theme.row(override, self.own_index, None), give_up)
        else:
            choices = theme.column(self.her2, give_up)
        self.vouches = QCheckBox("I am sure of the frames. Let the model learn from them.")
        self.question = theme.label(case_text.referral(unsigned.pool), "strong", wrap=True)
        self.parts = theme.label("\n".join(_parts(unsigned)), wrap=True)
        form = QFormLayout(verticalSpacing=8)
        form.addRow("Reason", self.reason)
        form.addRow("Signed by", self.rater)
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
        self.own_index.textEdited.connect(lambda: override.setChecked(True))
        if self.her2 is not None:
            self._follow()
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

    def signature(self) -> Signature:
        if self.her2 is not None and not self.decisions[Decision.NOT_ASSESSABLE].isChecked():
            agrees = self._may_accept and self.her2.chosen == self._score.her2_proposal
            decision = Decision.ACCEPTED if agrees else Decision.OVERRIDDEN
            return Signature(decision, self.rater.text(), self.reason.text(), her2=self.her2.chosen)
        if not (chosen := [k for k, button in self.decisions.items() if button.isChecked()]):
            raise DubitoError("Choose whether to accept this result. The space bar accepts it.")
        (decision,) = chosen
        typed = typed_numbers(self.own_index.text()) if decision is Decision.OVERRIDDEN else ()
        own = typed[0] if len(typed) == 1 else None
        return Signature(decision, self.rater.text(), self.reason.text(), own)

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
            f"    {PRIVACY_MODE.name(member.slide)}: {case_text.member_in_short(pool, member)}"
            for member in pool.members[:_SLIDES_LISTED]
        ]
        if more := pool.members[_SLIDES_LISTED:]:
            said.append(f"    The list of cases shows the other {len(more):,}.")
    return said
