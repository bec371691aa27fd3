"""Each marker's protocol, and the roles of the study's classes."""

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QFormLayout,
    QLineEdit,
    QListWidget,
    QPushButton,
    QSpinBox,
    QWidget,
)

from dubito.errors import DubitoError
from dubito.quantify.markers import scores_offered, standard_protocol
from dubito.quantify.protocol import (
    MAX_NUCLEI,
    MIN_HOTSPOT_NUCLEI,
    Compartment,
    Role,
    Score,
    ScoringProtocol,
    require_consistent,
    typed_numbers,
)
from dubito.reports import protocol_text as text
from dubito.service.cases.protocol import are_roles_stated, changed, protocols, store_protocols
from dubito.service.classes import class_rows
from dubito.service.session import Session
from dubito.study.settings import IHC_PRESET
from dubito_app import theme

_APPLIES = (
    "A protocol applies to every unsigned slide of its marker. Its thresholds are in the Stain "
    "tab, where you can see what they do."
)


class ProtocolDialog(QDialog):
    """Nothing is stored until it is accepted."""

    def __init__(self, parent: QWidget, session: Session, marker: str) -> None:
        super().__init__(parent)
        self.setWindowTitle("Protocols")
        self.resize(700, 520)
        self._session, self._protocols = session, protocols(session)
        self._marker = marker
        self.markers = QListWidget()
        self.markers.setAccessibleName("Markers")
        self.markers.setFixedWidth(160)
        self.markers.addItems([name or text.NO_MARKER for name in self._protocols])
        for row in range(self.markers.count()):
            self.markers.item(row).setSizeHint(QSize(0, 2 * self.fontMetrics().height()))
        self.markers.setCurrentRow([*self._protocols].index(marker))
        self.markers.currentRowChanged.connect(self._switch)
        self.problem = theme.label(role="error", wrap=True)
        page = QWidget()
        page.setLayout(
            theme.column(
                self._protocol_form(),
                theme.label(_APPLIES, "muted", wrap=True),
                theme.label("WHAT THE CLASSES STAND FOR, WITH EVERY MARKER", "heading"),
                self._roles_form(),
                None,
                margin=8,
                spacing=10,
            )
        )
        body = theme.row(self.markers, theme.scrolling(page), spacing=12)
        buttons = theme.dialog_buttons(self, "Apply")
        self.setLayout(theme.column(body, self.problem, buttons, margin=16, spacing=12))
        self._show(self._protocols[marker])

    def accept(self) -> None:
        roles = {k: Role(box.currentData()) for k, box in self.roles.items() if box.currentData()}
        try:
            self._keep()
            require_consistent([roles.get(class_id) for class_id in self.roles])
            store_protocols(self._session, self._protocols, roles)
        except DubitoError as error:
            self.problem.setText(str(error))
            return
        super().accept()

    def _protocol_form(self) -> QFormLayout:
        self._form = form = QFormLayout(verticalSpacing=8)
        self.compartment = QComboBox()
        for compartment, words in text.COMPARTMENTS.items():
            self.compartment.addItem(words, compartment.value)
        self.compartment.currentIndexChanged.connect(self._take_compartment)
        self.scores = {score: QCheckBox(words) for score, words in text.SCORES.items()}
        self.cut_offs = QLineEdit(placeholderText="None, or such as 20, or 5; 30", maxLength=60)
        self.enough = QSpinBox(minimum=1, maximum=MAX_NUCLEI, singleStep=100)
        self.hotspot = QSpinBox(minimum=MIN_HOTSPOT_NUCLEI, maximum=MAX_NUCLEI, singleStep=100)
        self.scores[Score.HOTSPOT].toggled.connect(
            lambda is_on: self._form.setRowVisible(self.hotspot, is_on)
        )
        self.standard = QPushButton("Back to the standard protocol", autoDefault=False)
        self.standard.clicked.connect(lambda: self._show(standard_protocol(self._marker)))
        form.addRow("The stain is in", self.compartment)
        form.addRow("Report", theme.column(*self.scores.values(), spacing=2))
        form.addRow("Cut-offs, in %", self.cut_offs)
        form.addRow("Fewest cells for a score", self.enough)
        form.addRow("Nuclei in a hotspot", self.hotspot)
        form.addRow("", theme.row(self.standard, None))
        return form

    def _roles_form(self) -> QFormLayout:
        form, self.roles = QFormLayout(verticalSpacing=6), {}
        is_ihc = self._session.settings.preset == IHC_PRESET
        for row in class_rows(self._session):
            if row.merged_into:
                continue
            box = self.roles[row.id] = QComboBox(placeholderText="Choose…")
            box.setAccessibleName(f"Role of {row.name}")
            for role, words in text.ROLES.items():
                if is_ihc or role is not Role.COUNTED:
                    box.addItem(words, role.value)
            shown = row.role or (Role.IGNORED if are_roles_stated(self._session) else None)
            box.setCurrentIndex(box.findData(shown.value) if shown else -1)
            box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            form.addRow(theme.label(row.name, wrap=True), box)
        return form

    def _show(self, protocol: ScoringProtocol) -> None:
        self._shown, offered = protocol, scores_offered(self._marker, protocol.compartment)
        with QSignalBlocker(self.compartment):
            self.compartment.setCurrentIndex(self.compartment.findData(protocol.compartment.value))
        for score, box in self.scores.items():
            box.setVisible(score in offered)
            box.setEnabled(score is not offered[0])
            box.setChecked(score in protocol.scores)
        self.cut_offs.setText(text.cut_offs(protocol))
        self.enough.setValue(protocol.least_nuclei)
        self.hotspot.setValue(protocol.hotspot_nuclei)
        self._form.setRowVisible(self.hotspot, Score.HOTSPOT in protocol.scores)
        self._form.setRowVisible(self.cut_offs, Score.INDEX in protocol.scores)
        self.problem.clear()

    def _take_compartment(self) -> None:
        self._show(changed(self._shown, compartment=Compartment(self.compartment.currentData())))

    def _keep(self) -> None:
        self._protocols[self._marker] = changed(
            self._shown,
            scores=[score for score, box in self.scores.items() if box.isChecked()],
            cut_offs=typed_numbers(self.cut_offs.text()),
            least_nuclei=self.enough.value(),
            hotspot_nuclei=self.hotspot.value(),
        )

    def _switch(self, row: int) -> None:
        try:
            self._keep()
        except DubitoError as error:
            self.problem.setText(str(error))
            with QSignalBlocker(self.markers):
                self.markers.setCurrentRow([*self._protocols].index(self._marker))
            return
        self._marker = [*self._protocols][row]
        self._show(self._protocols[self._marker])
