"""The middle of the view of slides: the image with its marks, and the buttons that end a slide."""

from dataclasses import replace

import shapely
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QBoxLayout, QWidget

from dubito.geometry import Rect
from dubito.quantify.grading import DOUBTFUL_FROM, GRADES
from dubito.quantify.her2 import completeness
from dubito.quantify.nuclei import Verdict
from dubito.quantify.scored_slide import ScoredSlide
from dubito.reports.her2_text import PATTERNS
from dubito.reports.overlays import EXCLUDED, Marking
from dubito.service.session import Session
from dubito_app import theme
from dubito_app.viewer.marks import MarksLayer
from dubito_app.viewer.paint import Paint
from dubito_app.viewer.pyramid import to_qt
from dubito_app.viewer.slide_heat import SlideHeatLayer
from dubito_app.window.actions.actions import Actions
from dubito_app.window.actions.table import CASE_TOOLS, LINE_TOOLS, REDRAWING_TOOLS
from dubito_app.window.widgets.image_area import ImageArea, place

_TOOLBAR = (
    *("undo", "redo", None, "doubt", "hide", "by_grade", None),
    *("view_dab", "view_haematoxylin", None, "fit", "side_by_side"),
)


class SlideImageArea(ImageArea):
    def __init__(self, session: Session, actions: Actions) -> None:
        toolbar = _TOOLBAR if session.is_remote else (*_TOOLBAR, None, "overview", "case_report")
        super().__init__(session, actions, toolbar, "refer")
        self._add_tools((*CASE_TOOLS, *REDRAWING_TOOLS, None, "pan", *LINE_TOOLS))
        self.confidence.hide()
        self.heat, self.marks = SlideHeatLayer(self.canvas), MarksLayer(self.canvas)
        self.canvas.add_layer(self.heat)
        self.canvas.add_layer(self.marks)
        self.marking = Marking(class_colours=tuple(c.colour for c in session.classes))
        self._scored: ScoredSlide | None = None
        self._hidden_places: tuple[Rect, ...] = ()
        self._wash = Paint(self.canvas.view, EXCLUDED)
        self.describe = self._describe

    def show_scored(self, scored: ScoredSlide | None) -> None:
        self._scored = scored
        self.marking = replace(
            self.marking,
            by_grade=self._actions["by_grade"].isChecked(),
            width=self.canvas.line_width,
        )
        self.marks.show_slide(scored, self.marking, self._actions["hide"].isChecked())
        self.canvas.point_again()

    def give_up_controls(self) -> tuple[QWidget, QWidget]:
        """Nothing is signed or referred while presenting."""
        self._buttons.hide()
        return super().give_up_controls()

    def hide_model_in(self, places: tuple[Rect, ...]) -> None:
        """They are washed with grey, so that nobody takes them to hold no nuclei."""
        if places != self._hidden_places:
            self._hidden_places = places
            for layer in (self.marks, self.heat):
                layer.leave_out(places)
            boxes = [shapely.box(p.x, p.y, p.right, p.bottom) for p in places]
            self._wash.show_area(shapely.union_all(boxes))

    def _answer_row(self, other_answer: str) -> QBoxLayout:
        earlier, later, other = (
            theme.text_button(self._actions[name])
            for name in ("previous_case", "next_case", other_answer)
        )
        self.sign = theme.text_button(self._actions["sign"], "primary")
        self.amend = theme.text_button(self._actions["amend"])
        return theme.row(earlier, later, self.title, other, self.amend, self.sign, margin=8)

    def _describe(self, level0: QPointF) -> list[str]:
        scored, parts = self._scored, [place(level0)]
        if any(to_qt(hidden).contains(level0) for hidden in self._hidden_places):
            return [*parts, "A spot check waits here, so the model is hidden."]
        if scored is None or (rows := scored.nucleus_at(level0.x(), level0.y())) is None:
            return parts
        row, provenance = rows[0], scored.score.basis
        grades = GRADES if provenance.stains else ("Nucleus",) * len(GRADES)
        if provenance.has_patterns:
            grades = PATTERNS
        parts.append(
            (*grades, "Does not count")[row["grade"]] if row["is_inside"] else "Not scored"
        )
        if provenance.has_patterns:
            around = completeness(rows, provenance.thresholds)[0]
            parts.append(f"Membrane {around:.0%} complete, DAB {row['membrane_dab']:.2f}")
        elif provenance.stains is not None:
            parts.append("Haematoxylin {:.2f}, DAB {:.2f}".format(*row["stains"]))
        area = row["area"] * (provenance.mpp or 1) ** 2
        parts.append(f"{area:,.0f} {'µm²' if provenance.mpp else 'pixels'}")
        if row["told"] != Verdict.NONE:
            parts.append("Set by a person")
        if row["doubt"] >= DOUBTFUL_FROM:
            parts.append("Doubtful")
        return parts
