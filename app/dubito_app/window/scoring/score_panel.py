"""The scores of the slide in hand, and of its hotspot and regions."""

from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFormLayout, QHeaderView, QPushButton, QTreeWidgetItem, QWidget

from dubito.geometry import Rect
from dubito.quantify.rois import WHOLE
from dubito.quantify.scored_slide import ScoredSlide
from dubito.quantify.scores import RegionScore
from dubito.reports import case_text, her2_text, overlays, worklist_text
from dubito.service.cases.signing import Decision
from dubito.service.cases.worklist import WorklistEntry, entry_of
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.scoring.case_rows import pool_title
from dubito_app.window.scoring.slide_controller import SlideController
from dubito_app.window.widgets import dialogs

_HOTSPOT = -1
_ROWS_SHOWN = 5


class ScorePanel(QWidget):
    place_wanted = Signal(Rect)

    def __init__(self, controller: SlideController, audit: QAction) -> None:
        super().__init__()
        self.audit = theme.button(audit)
        self.audit.setParent(self)  # Shown with no parent, it would be a window and take the keys.
        audit.enabledChanged.connect(self.audit.setVisible)
        self.audit.setHidden(not audit.isEnabled())
        self._controller, self._current, editor = controller, controller.current, controller.editor
        self._pool: WorklistEntry | None = None
        self.whose, self._of_slide = (
            theme.eliding_label("strong"),
            theme.label("This slide", "strong"),
        )
        self.number, self.meaning = theme.label(role="title"), theme.label(wrap=True)
        self.caveats, self.signed = (
            theme.label(role="error", wrap=True),
            theme.label(role="accent", wrap=True),
        )
        self.question = theme.label(role="strong", wrap=True)
        self.regions = theme.table("The whole case, its hotspot and its regions", columns=2)
        self.regions.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.regions.header().setStretchLastSection(False)
        self.regions.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.regions.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self.regions.itemClicked.connect(self._go_there)
        self.regions.currentItemChanged.connect(self._show_region)
        self.rename, self.remove, self.find_again = (
            QPushButton(title) for title in ("Rename…", "Remove", "Find the hottest")
        )
        self.rename.clicked.connect(self._ask_name)
        self.remove.clicked.connect(lambda: controller.attempt(editor.remove_region, self._chosen))
        self.find_again.clicked.connect(lambda: controller.attempt(editor.place_hotspot, None))
        self._form = QFormLayout(verticalSpacing=3)
        self._region_caveats = theme.label(role="error", wrap=True)
        self._legend, self._legend_of = theme.column(spacing=2), {"": ""}
        self.notes = theme.label(role="muted", wrap=True)
        self._rows: dict[int, tuple[str, RegionScore | None]] = {}
        self.setLayout(
            theme.column(
                theme.column(self.whose, self.number, self.meaning, spacing=0),
                self.question,
                self.signed,
                self.caveats,
                theme.row(self.audit, None),
                self._of_slide,
                self.regions,
                theme.row(self.rename, self.remove, self.find_again, None),
                self._form,
                self._region_caveats,
                self._legend,
                self.notes,
                None,
                margin=12,
            )
        )
        controller.changed.connect(self._follow)
        self._follow()

    def show_pool(self, pool: WorklistEntry | None) -> None:
        """The headline is the pool's, and the rest is the slide's."""
        if pool is not self._pool:
            self._pool = pool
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
        return [*self._rows, WHOLE][self.regions.currentIndex().row()]

    @property
    def _proposed(self) -> set[int]:
        scored = self._current.scored
        return {region.id for region in scored.regions if region.is_proposed} if scored else set()

    @property
    def _is_set_aside(self) -> bool:
        """Whether the signer did not accept the count."""
        results = self._current.results if self._current.is_signed else []
        return bool(results) and results[-1].signature.decision is not Decision.ACCEPTED

    def _follow(self) -> None:
        scored, results = self._current.scored, self._current.results
        pool = entry_of([self._pool] if self._pool else [], self._current.slide_id)
        score, result = scored.score if scored else None, results[-1] if results else None
        is_signed, is_pooled = self._current.is_signed, pool is not None and len(pool.members) > 1
        if pool and (is_pooled or pool.is_not_scored or (pool.score and pool.score.audit)):
            score, result, is_signed = pool.score, pool.result, not pool.is_amending
        audit = score.audit if score else None
        # The table below has the slide's own count, which is then not the result.
        has_heading = is_pooled or audit is not None
        headline = case_text.full_headline if has_heading else case_text.headline
        number, meaning = headline(score) if score else ("–", "")
        signed = case_text.signed(result) if result else ""
        if result and is_signed and result.signature.her2 is not None:
            number, meaning = her2_text.signed_headline(result.signature.her2, result.pool_score)
        elif result and is_signed and result.signature.decision is not Decision.ACCEPTED:
            gave = f"The {'frames' if audit else 'count'} gave {number.lower()}."
            number, meaning = (
                case_text.own_percentage(result),
                "\n".join([*case_text.own_scores(result), gave]),
            )
        self.number.setText(number)
        self.whose.setText(pool_title(pool) if pool else "")
        self.whose.setVisible(pool is not None and bool(pool.slide.patient or pool.slide.marker))
        own = "This slide, by the model’s count" if is_pooled else "The model’s count"
        self._of_slide.setText(own if audit else "This slide")
        self._of_slide.setVisible(has_heading and scored is not None and not self._is_set_aside)
        caveats = case_text.caveats(score, self._current.cut_offs) if score else []
        if score and pool and pool.is_open and (differs := case_text.contradiction(score)):
            caveats.insert(0, differs)
        notes = [*case_text.scale_notes(score), case_text.interval_meaning(score)] if score else []
        notes += [case_text.method(scored.score)] if scored else []
        said = {
            self.meaning: meaning,
            self.question: case_text.referral(pool) if pool else "",
            self.signed: signed if is_signed or not signed else f"Until you sign again: {signed}",
            self.caveats: " ".join(caveats),
            self.notes: "\n\n".join(notes),
        }
        for label, words in said.items():
            label.setText(PRIVACY_MODE.masked(words))
            label.setVisible(bool(words))
        self._list_regions(scored)
        self._show_region()

    def _list_regions(self, scored: ScoredSlide | None) -> None:
        chosen, self._rows = self._chosen, {}
        if scored is not None:
            score, scores = scored.score, iter(scored.score.regions)
            self._rows[WHOLE] = "", score.whole
            if score.hotspot:
                self._rows[_HOTSPOT] = "", score.hotspot
            for region in scored.regions:
                self._rows[region.id] = region.name, next(scores) if region.includes else None
        with QSignalBlocker(self.regions):
            while self.regions.topLevelItemCount() > len(self._rows):
                self.regions.takeTopLevelItem(0)
            for number, (key, (name, part)) in enumerate(self._rows.items()):
                row = self.regions.topLevelItem(number) or QTreeWidgetItem(self.regions)
                shown = part.name if part else name
                is_private = PRIVACY_MODE.is_on and name and key not in self._proposed
                row.setText(0, f"Region {key}" if is_private else shown)
                row.setText(1, worklist_text.roi_in_short(score, part) if part else "left out")
                colour = {WHOLE: "transparent", _HOTSPOT: overlays.HOTSPOT}.get(key)
                colour = overlays.PROPOSED if key in self._proposed else colour
                row.setIcon(
                    0, theme.swatch(colour or (overlays.INCLUDED if part else overlays.IGNORED))
                )
                if key in (WHOLE, chosen):
                    self.regions.setCurrentItem(row)
        self.regions.setVisible(len(self._rows) > 1 and not self._is_set_aside)
        self.regions.setFixedHeight(
            self.regions.sizeHintForRow(0) * min(_ROWS_SHOWN, len(self._rows)) + 4
        )

    def _show_region(self) -> None:
        scored, chosen = self._current.scored, self._chosen
        part = None if self._is_set_aside else self._rows.get(chosen, ("", None))[1]
        score = replace(scored.score, audit=None) if scored else None
        measures = case_text.measures(score, part) if score and part and part.area_px else {}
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
            case_text.roi_caveats(scored.score, part) if scored and part and chosen != WHOLE else []
        )
        if chosen == _HOTSPOT:
            said.append(case_text.HOTSPOT)
        self._region_caveats.setText(" ".join(said))
        self._region_caveats.setVisible(bool(self._region_caveats.text()))
        can_edit = self._current.is_editable
        is_drawn = any(r.id == chosen and r.is_drawn for r in scored.regions) if scored else False
        self.rename.setVisible(can_edit and is_drawn)
        self.remove.setVisible(can_edit and chosen > 0)
        self.find_again.setVisible(can_edit and bool(scored and scored.score.is_hotspot_placed))

    def _go_there(self) -> None:
        if (scored := self._current.scored) is None or self._current.slide is None:
            return
        place = self._current.slide.bounds
        if self._chosen == _HOTSPOT and (circle := scored.score.circle):
            place = (
                Rect(int(circle.x), int(circle.y), 0, 0)
                .grown(int(circle.radius) + 1)
                .clipped(place)
            )
        for region in scored.regions:
            if region.id == self._chosen and region.geometry.area:
                place = Rect.between(*map(int, region.geometry.bounds)).grown(1)
        self.place_wanted.emit(place)

    def _ask_name(self) -> None:
        def rename(name: str) -> None:
            self._controller.attempt(self._controller.editor.rename_region, chosen, name)

        chosen = self._chosen
        dialogs.ask_text(self, "Rename", "The region’s name:", self._rows[chosen][0], rename)
