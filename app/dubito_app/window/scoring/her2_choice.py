"""The four HER2 scores with the guideline's words, of which the signer chooses one."""

from PySide6.QtWidgets import QGridLayout, QRadioButton

from dubito.quantify.scored_slide import SlideScore
from dubito.reports import her2_text
from dubito_app import theme


class Her2Choice(QGridLayout):
    """None is chosen at first, so that no key accepts the proposal unread."""

    def __init__(self, score: SlideScore) -> None:
        super().__init__()
        self.setHorizontalSpacing(14)
        self.setColumnStretch(1, 1)
        self.buttons = [QRadioButton(her2_text.named(k)) for k in range(len(her2_text.SCORES))]
        for row, words in enumerate(her2_text.DEFINITIONS):
            self.buttons[row].setAccessibleDescription(words)
            self.addWidget(self.buttons[row], row, 0)
            self.addWidget(theme.label(words), row, 1)
        notes = [her2_text.UNUSUAL]
        if score.her2_proposal is not None:
            shares = her2_text.shares(score.whole)
            counted = "; ".join(f"{pattern.lower()} {shares[pattern]}" for pattern in shares)
            notes.append(f"Counted: {counted}.")
        self.addWidget(theme.label(" ".join(notes), "muted", wrap=True), len(self.buttons), 0, 1, 2)

    @property
    def chosen(self) -> int | None:
        return next((k for k, button in enumerate(self.buttons) if button.isChecked()), None)
