"""Steps that show something in place of the image: a chart, the model's card, a guest's image."""

from pathlib import Path
from typing import Generic

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from dubito.errors import DubitoError
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.reports.figures import Figure, Question
from dubito.service import presenting
from dubito.service.evaluation import ModelCard, ModelReports
from dubito.service.guest_images import GuestImage, try_image
from dubito.steps import Progress
from dubito_app import theme
from dubito_app.messages import counted
from dubito_app.window.presentation.pictures import answer_in_words, draw_mask
from dubito_app.window.presentation.steps.step import Step, T, Waits, objects_in_words, sentences
from dubito_app.window.study_view import StudyView
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.image_area import canvas_for

_MEASURING = "Measuring the model"


class _OfVersionInUse(Step[StudyView], Generic[T]):
    """Learning waits meanwhile. If a version comes all the same, that one is measured."""

    found: T
    _version_id: int | None = None

    def play(self) -> Waits[None]:
        self.loop.loop.suspend(True)
        while True:
            self._version_id, self.found = yield from self.computed(_MEASURING, self._measured)
            while self._version_id > (self.loop.active_id or 0):
                yield f"{_MEASURING}…"  # The view has yet to hear of it.
            if self._version_id == self.loop.active_id:
                self.show_exhibit(self._exhibit())
            while self._version_id == self.loop.active_id:
                yield None
            self.show_exhibit(None)

    def words(self) -> str:
        if self._version_id == self.loop.active_id:
            return self._described()
        self.show_exhibit(None)
        return f"{_MEASURING}…"

    def _measured(self, progress: Progress) -> tuple[int, T]:
        """With the id of the version that was measured."""
        raise NotImplementedError

    def _exhibit(self) -> QWidget | None:
        raise NotImplementedError

    def _described(self) -> str:
        raise NotImplementedError


class WhatReviewCatches(_OfVersionInUse[tuple[int, Figure | None]]):
    title = "Does doubt find the mistakes?"

    def _measured(self, progress: Progress) -> tuple[int, tuple[int, Figure | None]]:
        version_id, count, figure = presenting.review_figure(self.session, progress)
        return version_id, (count, figure)

    def _exhibit(self) -> QWidget | None:
        from dubito_app.window.trust.question_page import QuestionPage

        if (figure := self.found[1]) is None:
            return None
        page = QuestionPage()
        page.setContentsMargins(16, 12, 16, 12)
        page.show_question(Question("How much needs a person?", [figure], False, None))
        return page

    def _described(self) -> str:
        from dubito.evaluation.audit_results import MIN_DICE

        count, figure = self.found
        basis = f"Version {self._version_id} was measured on {counted(count, 'test answer')}."
        if figure is None:
            return f"{basis} They, or its mistakes among them, are too few to say."
        has_outlines = self.session.settings.spec.has_outlines
        return sentences(
            figure.answer, basis, f"A mistake is a Dice below {MIN_DICE}." * has_outlines
        )


class TheCard(_OfVersionInUse[ModelCard]):
    title = "The model’s card"

    def _measured(self, progress: Progress) -> tuple[int, ModelCard]:
        card = ModelReports(self.session).model_card(progress)
        return card.version_id, card

    def _exhibit(self) -> QWidget:
        page = dialogs.page_by_heading(self.found.paragraphs)
        page.setContentsMargins(16, 14, 16, 8)
        return page

    def _described(self) -> str:
        return sentences(
            f"This is the card of version {self._version_id}, which is in use. It says what the "
            "model learned from, what is known of its accuracy, and where it must not be trusted.",
            "Reset clears the demo for the next audience." * bool(self.notes.demo),
        )


class FromTheAudience(Step[StudyView]):
    title = "An image from the audience"
    _path: Path | None = None
    _said = "Drop any image on this window to try the model on it, without adding it to the study."

    def take(self, path: Path) -> None:
        self._path = path

    def play(self) -> Waits[None]:
        self._invite()
        while True:
            if (path := self._path) is not None:
                self._path = None
                yield from self._try(path)
            yield None

    def words(self) -> str:
        return self._said if self._path is None else "Reading the image…"

    def _invite(self) -> None:
        place = theme.label("Drop an image here", "title")
        place.setObjectName("drop")
        place.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.show_exhibit(place)

    def _try(self, path: Path) -> Waits[None]:
        self.loop.loop.suspend(True)
        try:
            guest = yield from self.computed(
                "Reading the image", lambda _: try_image(self.session, path)
            )
        except DubitoError as error:
            self._invite()
            self._said = f"That file cannot be shown. {error} Drop another."
            return
        self.show_exhibit(canvas := canvas_for(self.session))
        canvas.show_item(guest.item)
        if guest.version and isinstance(guest.prediction, MaskPrediction):
            draw_mask(canvas, self.session, guest.version, guest.prediction, with_doubt=True)
        if guest.prediction and guest.prediction.score.unfamiliar:
            canvas.entitle(["UNFAMILIAR TO THE MODEL"])
        self._said = f"{self._described(guest)} The image is not added to the study."

    def _described(self, guest: GuestImage) -> str:
        if (found := guest.prediction) is None:
            return "This study has no model yet, so there is no prediction."
        if found.score.unfamiliar:
            return (
                "This image is unlike those that the model learned from. The model was meant for "
                "other images, so do not go by its answer."
            )
        if not isinstance(found, MaskPrediction):
            said = f"The model says {answer_in_words(self.session, found)}"
        elif (count := found.score.object_count) is None:
            said = f"The model outlines {(found.mask > 0).mean():.0%} of it"
        else:
            objects = objects_in_words(count, self.session.settings.is_of_nuclei)
            said = f"The model outlines {objects}{' in one field' * bool(guest.item.image.grid)}"
        is_unsure = found.score.strangeness is None
        return sentences(
            f"{said}, with a confidence (DHC) of {found.score.dhc:.3f}.",
            "It has seen too few images to tell whether this one is of their kind." * is_unsure,
        )
