"""Imports and exports in one call."""

from dubito.exchange.exports.study_export import export_study
from dubito.exchange.imports.labels import import_labels
from dubito.exchange.imports.survey import survey_files
from dubito.exchange.options import ExportChoices, ExportFormat, ImportChoices, Unmarked
from dubito.study.ranking.queues import Filter


def bring_in(study, paths, rater="r", mapping=None, unmarked=None, image=None, **more):
    unmarked = unmarked and Unmarked(unmarked)
    choices = ImportChoices(mapping=mapping or {}, unmarked=unmarked, **more)
    survey = survey_files(study, paths, image, by_name_alone=choices.by_name_alone)
    return import_labels(study, survey, rater, choices)


def send_out(study, folder, form="masks", predictions=False, **more):
    choices = ExportChoices(with_predictions=predictions, **more)
    return export_study(study, ExportFormat(form), folder, choices)


def items_of(study):
    return study.items.several(sorted(study.queues.review(Filter(None))))


def withdraw_labels(study):
    study.labels.withdraw_all([label.item_id for label in study.labels.in_force()], "nobody")
