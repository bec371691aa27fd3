"""The scores of the case in hand, and of its hotspot and regions."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QFormLayout, QHeaderView, QPushButton, QTreeWidgetItem, QWidget

from dubito.geometry import Rect
from dubito.quantify.rois import WHOLE
from dubito.quantify.scored_case import ScoredCase
from dubito.quantify.scores import RegionScore
from dubito.reports import case_text, overlays
from dubito.study.cases.signed_results import Decision
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.scoring.case_editor import CaseEditor
from dubito_app.window.scoring.case_session import CaseSession
from dubito_app.window.widgets import dialogs

_HOTSPOT = -1
_ROWS_SHOWN = 5
_NOTES = case_text.interval_meaning, case_text.method


class ScorePanel(QWidget):
    place_wanted = Signal(Rect)

    def __init__(self, case_session: CaseSession, edits: CaseEditor) -> None:
        super().__init__()
        self._case_session, self._edits = case_session, edits
        self.number, self.meaning = theme.label(role="title"), theme.label(wrap=True)
        self.caveats, self.signed = (
            theme.label(role="error", wrap=True),
            theme.label(role="accent", wrap=True),
        )
        self.zones = theme.table("The whole case, its hotspot and its regions", columns=2)
        self.zones.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.zones.header().setStretchLastSection(False)
        self.zones.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.zones.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self.zones.itemClicked.connect(self._go_there)
        self.zones.currentItemChanged.connect(self._show_zone)
        self.rename, self.remove, self.find_again = (
            QPushButton(title) for title in ("Rename…", "Remove", "Find the hottest")
        )
        self.rename.clicked.connect(self._ask_name)
        self.remove.clicked.connect(lambda: edits.remove_region(self._chosen))
        self.find_again.clicked.connect(lambda: edits.place_hotspot(None))
        self._form = QFormLayout(verticalSpacing=3)
        self._zone_caveats = theme.label(role="error", wrap=True)
        self._legend, self._legend_of = theme.column(spacing=2), {"": ""}
        self.notes = theme.label(role="muted", wrap=True)
        self._zones: dict[int, tuple[str, RegionScore | None]] = {}
        self.setLayout(
            theme.column(
                theme.column(self.number, self.meaning, spacing=0),
                self.signed,
                self.caveats,
                self.zones,
                theme.row(self.rename, self.remove, self.find_again, None),
                self._form,
                self._zone_caveats,
                self._legend,
                self.notes,
                None,
                margin=12,
            )
        )
        case_session.changed.connect(self._follow)
        self._follow()

    def show_legend(self, named: dict[str, str]) -> None:
        if named == self._legend_of:
            return
        self._legend_of = named
        for old in self.findChildren(QWidget, "legend"):
            old.hide()
            old.deleteLater()
        self._legend.addWidget(legend := theme.key_of_colours(named))
        legend.setObjectName("legend")

    @property
    def _chosen(self) -> int:
        return [*self._zones, WHOLE][self.zones.currentIndex().row()]

    @property
    def _is_set_aside(self) -> bool:
        """Whether the signer did not accept the count."""
        case, results = self._case_session.case, self._case_session.results
        return bool(
            case
            and case.is_signed
            and results
            and results[-1].signature.decision is not Decision.ACCEPTED
        )

    def _follow(self) -> None:
        sheet, results = self._case_session.sheet, self._case_session.results
        number, meaning = case_text.headline(sheet.score) if sheet else ("–", "")
        is_signed = bool(self._case_session.case and self._case_session.case.is_signed)
        signed = case_text.signed(results[-1]) if results else ""
        if self._is_set_aside:
            number, meaning = (
                "–" if results[-1].index is None else f"{results[-1].index:g}%",
                f"The count gave {number}.",
            )
        self.number.setText(number)
        said = {
            self.meaning: meaning,
            self.signed: signed if is_signed or not signed else f"Until you sign again: {signed}",
            self.caveats: " ".join(case_text.caveats(sheet.score, self._case_session.cut_offs))
            if sheet
            else "",
            self.notes: "\n\n".join(say(sheet.score) for say in _NOTES) if sheet else "",
        }
        for label, words in said.items():
            label.setText(PRIVACY_MODE.masked(words))
            label.setVisible(bool(words))
        self._list_zones(sheet)
        self._show_zone()

    def _list_zones(self, sheet: ScoredCase | None) -> None:
        chosen, self._zones = self._chosen, {}
        if sheet is not None:
            score, scores = sheet.score, iter(sheet.score.regions)
            self._zones[WHOLE] = "", score.whole
            if score.hotspot:
                self._zones[_HOTSPOT] = "", score.hotspot
            for region in sheet.regions:
                self._zones[region.id] = region.name, next(scores) if region.includes else None
        with QSignalBlocker(self.zones):
            while self.zones.topLevelItemCount() > len(self._zones):
                self.zones.takeTopLevelItem(0)
            for number, (key, (name, zone)) in enumerate(self._zones.items()):
                row = self.zones.topLevelItem(number) or QTreeWidgetItem(self.zones)
                row.setText(
                    0,
                    f"Region {key}" if PRIVACY_MODE.is_on and name else zone.name if zone else name,
                )
                row.setText(1, case_text.zone_in_short(zone) if zone else "left out")
                colour = {WHOLE: theme.COLOURS["panel"], _HOTSPOT: overlays.HOTSPOT}.get(key)
                row.setIcon(
                    0, theme.swatch(colour or (overlays.INCLUDED if zone else overlays.IGNORED))
                )
                if key in (WHOLE, chosen):
                    self.zones.setCurrentItem(row)
        self.zones.setVisible(len(self._zones) > 1 and not self._is_set_aside)
        self.zones.setFixedHeight(
            self.zones.sizeHintForRow(0) * min(_ROWS_SHOWN, len(self._zones)) + 4
        )

    def _show_zone(self) -> None:
        sheet, chosen = self._case_session.sheet, self._chosen
        zone = None if self._is_set_aside else self._zones.get(chosen, ("", None))[1]
        measures = case_text.measures(sheet.score, zone) if sheet and zone and zone.area_px else {}
        while self._form.rowCount() < len(measures):
            self._form.addRow(theme.label(role="muted"), theme.label(wrap=True))
        for number in range(self._form.rowCount()):
            self._form.setRowVisible(number, number < len(measures))
        roles = QFormLayout.ItemRole.LabelRole, QFormLayout.ItemRole.FieldRole
        for number, pair in enumerate(measures.items()):
            for role, words in zip(roles, pair, strict=True):
                if (cell := self._form.itemAt(number, role)) and (label := cell.widget()):
                    label.setProperty("text", words if role is roles[1] else words[:20])
        said = (
            case_text.zone_caveats(sheet.score, zone) if sheet and zone and chosen != WHOLE else []
        )
        self._zone_caveats.setText(" ".join(said + [case_text.HOTSPOT] * (chosen == _HOTSPOT)))
        self._zone_caveats.setVisible(bool(self._zone_caveats.text()))
        can_edit = self._case_session.is_editable
        for button in (self.rename, self.remove):
            button.setVisible(can_edit and chosen > 0)
        self.find_again.setVisible(can_edit and bool(sheet and sheet.score.is_hotspot_placed))

    def _go_there(self) -> None:
        if (sheet := self._case_session.sheet) is None or self._case_session.case is None:
            return
        place = self._case_session.case.image.bounds
        if self._chosen == _HOTSPOT and (circle := sheet.score.circle):
            place = (
                Rect(int(circle.x), int(circle.y), 0, 0)
                .grown(int(circle.radius) + 1)
                .clipped(place)
            )
        for region in sheet.regions:
            if region.id == self._chosen:
                place = Rect.between(*map(int, region.geometry.bounds)).grown(1)
        self.place_wanted.emit(place)

    def _ask_name(self) -> None:
        rename = partial(self._edits.rename_region, self._chosen)
        dialogs.ask_text(self, "Rename", "The region’s name:", self._zones[self._chosen][0], rename)
