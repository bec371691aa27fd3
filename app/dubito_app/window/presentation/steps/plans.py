"""Which steps a study's tour has. Only a demo's takes answers."""

from typing import Any

from dubito.demo.catalogue import XRAY_DEMO
from dubito.quantify.protocol import ScoreKind
from dubito.service import presenting
from dubito.service.cases.worklist import all_slides
from dubito.service.images import all_images
from dubito_app.window.presentation.steps import cases, exhibits, items, teaching
from dubito_app.window.presentation.steps.step import Step
from dubito_app.window.scoring.workspace import CaseWorkspace
from dubito_app.window.study_view import StudyView

Plan = list[type[Step[Any]]]
_MANY_FIELDS = 4
"""Across an image that has a magnification between the whole and one field."""


def plan_for(view: StudyView, demo: str | None, is_blind: bool) -> Plan:
    """`is_blind` says that the presenter works with the model's opinions hidden."""
    may_teach = demo is not None and view.session.writable
    has_model = view.loop_bridge.active_id is not None or may_teach
    if isinstance(view, CaseWorkspace):
        wanted = _of_cases(view, may_teach)
    else:
        wanted = _of_items(view, demo, has_model and not is_blind, may_teach and not is_blind)
    wanted |= {exhibits.FromTheAudience: True, exhibits.TheCard: has_model}
    return [step for step, is_wanted in wanted.items() if is_wanted]


def _of_items(
    view: StudyView, demo: str | None, shows_model: bool, may_teach: bool
) -> dict[type[Step[Any]], bool]:
    session, runner = view.session, view.loop_bridge.runner
    has_outlines = session.settings.spec.has_outlines
    grids = (image.grid for image in all_images(session) if image.grid) if has_outlines else ()
    has_answers = may_teach and demo == XRAY_DEMO
    kept = sum(runner.is_kept(version.id) for version in view.loop_bridge.versions)
    return {
        items.TheImage: True,
        items.CloserToTissue: any(max(grid.shape) >= _MANY_FIELDS for grid in grids),
        items.Outlines: has_outlines,
        items.Heat: shows_model,
        items.HeadOfQueue: shows_model,
        items.TailOfQueue: shows_model and not has_outlines,
        teaching.Teaching: may_teach,
        teaching.PhysiciansAnswer: has_answers,
        teaching.WhatItLearned: may_teach,
        teaching.MoreAnswers: has_answers,
        teaching.WhatMoreTaught: has_answers,
        teaching.BeforeAndAfter: shows_model and not may_teach and kept > 1,
        # After the teaching, since a model that has had four labels hardly knows what to doubt.
        exhibits.WhatReviewCatches: shows_model and presenting.has_held_out_labels(session),
    }


def _of_cases(view: CaseWorkspace, may_correct: bool) -> dict[type[Step[Any]], bool]:
    count, is_stained = len(all_slides(view.session)), view.current.kind is ScoreKind.STAINED
    has_model = view.loop_bridge.active_id is not None
    return {
        cases.TheCount: True,
        cases.Closer: has_model,
        cases.Doubt: has_model,
        cases.TwoScans: may_correct and count == 2,
        cases.TheCases: count > 1 and not (may_correct and count == 2),
        cases.Flipping: may_correct and is_stained,
        (cases.CheckingTogether if may_correct else cases.TheCheck): has_model and is_stained,
    }
