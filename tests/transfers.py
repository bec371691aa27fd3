"""Imports and exports in one call."""

from dubito.exchange.exports.study_export import export_study
from dubito.exchange.import_survey import survey_files
from dubito.exchange.label_import import import_labels
from dubito.exchange.options import ExportFormat, Unmarked
from dubito.study.queues import Filter


def bring_in(study, paths, rater="r", mapping=None, unmarked=None):
    return import_labels(
        study, survey_files(study, paths), rater, mapping, unmarked and Unmarked(unmarked)
    )


def send_out(study, folder, form="masks", predictions=False):
    return export_study(study, ExportFormat(form), folder, predictions)


def items_of(study):
    return study.items.several(sorted(study.queues.review(Filter(None))))
