"""The public functions on studies. Each takes plain values, and calls one use case."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from dubito.cluster.choice import Cluster, chosen_cluster
from dubito.errors import DubitoError
from dubito.exchange.imports import class_mapping
from dubito.exchange.imports.attribution import ImportCounts
from dubito.exchange.options import (
    DEFAULT_DOUBTFUL,
    Corner,
    DrawnOn,
    ExportChoices,
    ExportFormat,
    ImportChoices,
    ModelFormat,
    PredictChoices,
    RowNames,
    TableFormat,
    Unmarked,
)
from dubito.images.channel_choice import ALL, checked_channel
from dubito.learning.model_io.model_files import ModelFile, find_model
from dubito.prediction.arguments import AnyPath, as_path, require_type
from dubito.reports.array_text import core_rows
from dubito.service import (
    channels,
    create,
    doubtful,
    evaluation,
    images,
    prediction,
    queues,
    training,
)
from dubito.service.cases import assigning, core_batches, microarrays
from dubito.service.cases.worklist import list_cases
from dubito.service.exchange import exports, imports
from dubito.service.session import Session
from dubito.study.presets import preset_named
from dubito.study.records import Item, Problem, Version
from dubito.study.settings import Settings, TaskKind
from dubito.study.vocabulary import Split

if TYPE_CHECKING:
    from enum import StrEnum

    from dubito.evaluation.image_metrics import ImageEvaluation
    from dubito.evaluation.mask_metrics import MaskEvaluation
    from dubito.exchange.exports.reports import ExportReport, PredictReport
    from dubito.prediction.predictor import Predictor
    from dubito.study.catalogue.additions import AddReport

Word = TypeVar("Word", bound="StrEnum")


def create_study(
    folder: AnyPath,
    classes: Sequence[str] = (),
    *,
    task: str | None = None,
    preset: str | None = None,
    model: AnyPath | None = None,
    backbone: str | None = None,
    download: bool = False,
    mpp: float | None = None,
    channel: str | int | None = None,
    seed: int = 0,
) -> Session:
    """Make a study in a folder, and open it.

    Parameters
    ----------
    folder : path
        Where to keep the study. It must not hold one already.
    classes : sequence of str, optional
        The names of the classes. For ``segment``, background is implied. A preset or a model
        supplies them if they are left out.
    task : {"segment", "classify", "multilabel"}, optional
        By default that of the model or the preset, and else ``segment``.
    preset : str, optional
        A name such as ``nuclei`` or ``ihc-nuclei``, which sets the scale and the starter model.
    model : path, optional
        A model file to begin with, or ``"starter"``.
    backbone : str, optional
        For whole images: ``resnet-18`` (the default), ``resnet-50``, ``dinov2``, a folder, or
        ``none`` for hand-crafted features alone.
    download : bool, optional
        Whether the backbone may be downloaded. If it is needed and may not be, the study is made
        without one, with a warning.
    mpp : float, optional
        The working scale, in micrometres per pixel.
    channel : str or int, optional
        The nuclear channel of fluorescence images, as for `choose_channel`. By default a study
        of nuclei finds it in each image.
    seed : int, optional
        Fixes the splits and the first weights.

    Returns
    -------
    Session
        The open study. Close it, or use it in a ``with`` block.
    """
    if isinstance(classes, str) or not isinstance(classes, Iterable):
        raise DubitoError("Give the classes as a list of names.")
    for name in (names := list(classes)):
        require_type(name, str, "A class’s name must be a string")
    require_type(seed, Integral, "seed must be a whole number")
    if mpp is not None:
        require_type(mpp, Real, "mpp must be one number")
    chosen = preset_named(preset) if preset else None
    saved = find_model(as_path(model)) if model else None
    kind = _word(TaskKind, task) or create.default_task(chosen, saved)
    return create.new_study(
        as_path(folder),
        names,
        Settings(kind, seed=int(seed), working_mpp=mpp and float(mpp)),
        preset=chosen,
        model=saved,
        backbone=backbone and str(as_path(backbone)),
        may_download=download,
        channel=channel,
        warn=lambda words: warnings.warn(words, stacklevel=4),
    )


def open_study(folder: AnyPath, *, writable: bool = True) -> Session:
    """Open a study.

    Parameters
    ----------
    folder : path
        The study's folder.
    writable : bool, optional
        Pass False to read a study that a window or another program has open.

    Returns
    -------
    Session
        The open study. Close it, or use it in a ``with`` block.

    Raises
    ------
    StudyInUseError
        If `writable` is true and something else has the study open for writing.
    """
    return Session.open(as_path(folder), writable)


def add_images(
    study: Session,
    paths: AnyPath | Sequence[AnyPath],
    *,
    patients: AnyPath | None = None,
    split: str | None = None,
    pattern: str | Sequence[str] = (),
    marker: str | None = None,
) -> "AddReport":
    """Add image files and folders. The files stay where they are, and are never written to.

    Parameters
    ----------
    study : Session
    paths : path or sequence of paths
    patients : path, optional
        A table with the columns ``file`` and ``patient``, which keeps each patient in one split.
        In a study of IHC it may also have the column ``marker``.
    split : {"train", "tune", "audit"}, optional
        Put all the images in this split. By default each patient's split is drawn.
    pattern : str or sequence of str, optional
        How the files' names give patients and markers, as in `assign_slides`.
    marker : str, optional
        The marker of all these files, such as ``"Ki-67"``.

    Returns
    -------
    AddReport
        ``images`` and ``items`` count what was added. ``problems`` gives the ``path`` and
        ``reason`` of each file that was left out, and each is also a warning. ``scales``
        names the images that were ``resized`` by their nuclei, or whose scale was ``rejected``.
    """
    _require_open(study)
    table = as_path(patients) if patients else None
    report = images.add_images(
        study,
        _paths(paths),
        patient_table=table,
        split=_word(Split, split),
        patterns=_texts(pattern),
        marker=_text(marker),
    )
    _warn_of(report.problems)
    for sentence in report.scales.warnings():
        warnings.warn(sentence, stacklevel=2)
    return report


def assign_slides(
    study: Session,
    paths: AnyPath | Sequence[AnyPath] | None = None,
    *,
    patient: str | None = None,
    marker: str | None = None,
    part: str | None = None,
    pattern: str | Sequence[str] = (),
) -> "AddReport":
    """Give slides of the study their patient and marker. A patient's slides of one marker get one
    score. For a table, use `add_images` with no paths.

    Parameters
    ----------
    study : Session
    paths : path or sequence of paths, optional
        The files or folders that `patient` and `marker` are meant for.
    patient : str, optional
    marker : str, optional
        With no `paths`, it is given to every slide that has none.
    part : str, optional
        Of the specimen, such as ``"B"``. Each part gets its own score, and ``""`` states none.
    pattern : str or sequence of str, optional
        How the names of all the files give patients and markers, such as
        ``"{patient}_{block}_{marker}"``, or ``"auto"``. The study keeps it for later files.

    Returns
    -------
    AddReport
        ``assigned`` counts the slides that changed. ``problems`` lists the signed ones, which
        did not, and each is also a warning.
    """
    _require_open(study)
    patient, marker, patterns = _text(patient), _text(marker), _texts(pattern)
    if (paths and patterns) or ((patient, part) != (None, None) and not paths):
        raise DubitoError(
            "A patient or part is for the files that you name, and a pattern for all files."
        )
    if paths:
        slides = assigning.slides_at(study, _paths(paths))
        report = assigning.assign(study, slides, patient, marker, part=_text(part))
    else:
        report = assigning.read_names(study, patterns or None, marker or "")
    _warn_of(report.problems)
    return report


def choose_channel(study: Session, channel: str | int) -> dict[str, str]:
    """Choose the channel of fluorescence images in which the study's model finds nuclei.

    The model becomes a new version with the same weights. Labels and signed cases stay as they
    are, and other cases are counted afresh.

    Parameters
    ----------
    study : Session
    channel : str or int
        A channel's name, or its number counted from 1. ``"auto"`` finds it in each image, and
        ``"all"`` has the model read the channels as they are stored.

    Returns
    -------
    dict of str to str
        The name of the nuclear channel, by the name of each image that has one. Each image that
        lacks the channel is a warning, and the model leaves it out.

    Raises
    ------
    DubitoError
        If none of the study's fluorescence images has the channel.
    """
    _require_open(study)
    survey = channels.choose_channel(study, channel)
    _warn_of(survey.lacking)
    return {image.name: found.name for image, found in survey.found.items()}


def import_labels(
    study: Session,
    paths: AnyPath | Sequence[AnyPath],
    *,
    rater: str,
    mapping: Mapping[str | int, str] | None = None,
    unmarked: str | None = None,
    drawn_on: str | None = None,
    columns: Mapping[str, str] | None = None,
    match_by_name: bool = False,
    skip_unknown_files: bool = False,
) -> ImportCounts:
    """Import masks, annotation files or tables as labels, as ``dubito import`` does.

    Parameters
    ----------
    study : Session
    paths : path or sequence of paths
        Files, or folders of them.
    rater : str
        Who made the labels. Those that Dubito exported keep their own maker.
    mapping : mapping, optional
        From a class name, a mask's value or colour, or ``*``, to the name of one of the study's
        classes, ``background`` or ``skip``.
    unmarked : {"background", "unlabelled"}, optional
        What the areas with no mark are. By default they are background in masks and COCO.
    drawn_on : {"stored", "turned"}, optional
        For images whose file asks to be turned: which picture was labelled.
    columns : mapping, optional
        A table's own headings for ``file``, ``label`` and ``patient``.
    match_by_name : bool, optional
        Whether to go by file names alone, even where folders disagree.
    skip_unknown_files : bool, optional
        Whether to leave out a table's rows for other images, and not refuse the table.

    Returns
    -------
    ImportCounts
        ``labels`` counts people's labels, ``by_model`` a model's answers, and ``unchanged`` those
        that the study had already. Each file that was left out is a warning.

    Raises
    ------
    DubitoError
        If a class or a table's row cannot be understood. Nothing is imported then.
    """
    _require_open(study)
    require_type(rater, str, "rater must be a name")
    rules = [f"{theirs}={ours}" for theirs, ours in (mapping or {}).items()]
    has_background = not study.settings.spec.labels_from_tables
    choices = ImportChoices(
        mapping=class_mapping.parsed(rules, study.classes, has_background),
        unmarked=_word(Unmarked, unmarked),
        drawn_on=_word(DrawnOn, drawn_on),
        columns=columns or {},
        by_name_alone=match_by_name,
        skip_unknown_files=skip_unknown_files,
    )
    report = imports.import_labels(study, _paths(paths), rater, choices)
    _warn_of(report.problems)
    return report


def train(study: Session, seconds: float = 60) -> Version:
    """Train on the study's labels, put the result in use unless it is worse, and score every item.

    Parameters
    ----------
    study : Session
    seconds : float, optional
        About how long to train. It stops sooner once the labels have no more to teach. Scoring
        the items takes time beyond that.

    Returns
    -------
    Version
        The model version that was made, with its ``id`` and its ``outcome``, which is
        ``promoted``, ``not yet checked`` or ``rejected``.

    Raises
    ------
    DubitoError
        If there are too few labels to learn from.
    """
    _require_open(study)
    require_type(seconds, Real, "seconds must be a number")
    return training.train(study, seconds)


def queue(study: Session, *, to_label: bool = False) -> list[Item]:
    """List the unlabelled items that most need a person.

    Parameters
    ----------
    study : Session
    to_label : bool, optional
        By default this is the Review queue, least confident first. Pass True for the Label queue,
        which holds the items that should teach the model most.

    Returns
    -------
    list of Item
        Each has an ``id``, a ``name``, a ``path``, a ``split`` and a ``dhc`` in 0..1. ``dhc`` is
        None until the item has been scored, and for a blind check.
    """
    _require_open(study)
    return queues.listed_items(study, queues.Filter(), to_label)


def evaluate(study: Session) -> "MaskEvaluation | ImageEvaluation":
    """Measure the model version in use on the audit split.

    Parameters
    ----------
    study : Session

    Returns
    -------
    MaskEvaluation or ImageEvaluation
        Its fields are the keys that ``dubito evaluate --json`` prints, such as ``n``, ``dice`` for
        masks and ``accuracy`` for whole images.
    """
    _require_open(study)
    return evaluation.evaluate(study)


def find_cores(
    study: Session,
    image: AnyPath,
    table: AnyPath | None = None,
    *,
    marker: str | None = None,
    origin: str | None = None,
    rows: str | None = None,
) -> list[dict[str, object]]:
    """Find and name the cores of a tissue microarray, so that each is scored by itself.

    Parameters
    ----------
    study : Session
    image : path
        An image of the study. If it has cores already, they are only named again.
    table : path, optional
        A list with the columns ``core`` and ``patient``, or a map that is laid out as the array is.
    marker : str, optional
        For the cores that the table gives none.
    origin : {"top-left", "top-right", "bottom-left", "bottom-right"}, optional
        Where A1 lies in the image. By default it is at the top left.
    rows : {"letters", "numbers"}, optional
        What the rows are named by. By default they have the letters.

    Returns
    -------
    list of dict
        A row for each core, with ``core``, ``x``, ``y`` and ``radius`` in pixels, ``missing``,
        ``patient``, ``marker``, and ``doubt``, which says why a person should look at it.
    """
    _require_open(study)
    choices = core_batches.CoreChoices(
        table=None if table is None else as_path(table),
        marker=_text(marker) or "",
        origin=_word(Corner, origin),
        rows=_word(RowNames, rows),
    )
    layouts, problems = core_batches.layouts_for(study, [as_path(image)], choices)
    for whole, layout in layouts.items():
        microarrays.store_layout(study, whole, layout)
    _warn_of(problems)
    return [row for whole, layout in layouts.items() for row in core_rows(whole, layout)]


def score_cases(
    study: Session,
    *,
    cluster: object = None,
    workers: int | None = None,
    timeout: float | None = None,
) -> list[dict[str, object]]:
    """Count every slide that is not signed, and give each case's result for each marker.

    Parameters
    ----------
    study : Session
        A segmentation study that has a model. If it is open only for reading, nothing is counted,
        and a warning says how many cases lack their count.
    cluster, workers, timeout : optional
        As for `predict_files`. Workers measure the fields, and only this process opens the study.

    Returns
    -------
    list of dict
        The rows of ``scores.csv``, with keys such as ``patient``, ``marker``, ``file``,
        ``status``, ``nuclei`` and ``positive_percent``. A patient's slides of one marker share a
        row. What a row does not have is None: a count that is not audited has no interval, and
        one that was refused or has failed has no percentage.
    """
    _require_open(study)
    rows, unreadable = exports.case_scores(
        study, _cluster(cluster, workers, timeout), warnings.warn
    )
    _warn_of(unreadable)
    _warn_of_uncounted(study)
    return rows


def export(
    study: Session,
    folder: AnyPath,
    format: str | None = None,
    *,
    predictions: bool = False,
    pseudonyms: bool = False,
) -> "ExportReport":
    """Write the study's labels or scores into a folder, as ``dubito export`` does.

    Parameters
    ----------
    study : Session
    folder : path
        An earlier export of this study and format in it is replaced.
    format : str, optional
        One of ``masks``, ``geojson``, ``coco``, ``dicom-seg``, ``csv``, ``uncertainty``,
        ``scores``, ``reports`` and ``nuclei``. By default masks, or csv for whole images.
    predictions : bool, optional
        Whether to add the model's answer for each item that has no label.
    pseudonyms : bool, optional
        Whether to give the images pseudonyms in place of their file names.

    Returns
    -------
    ExportReport
        ``labels``, ``predictions`` and ``cases`` count what was written. Each image that was left
        out is a warning.
    """
    _require_open(study)
    form = _word(ExportFormat, format)
    choices = ExportChoices(with_predictions=predictions, pseudonyms=pseudonyms)
    report = exports.export(study, as_path(folder), form, choices)
    _warn_of(report.problems)
    if form and form.of_cases:
        _warn_of_uncounted(study)
    return report


def save_model(study: Session, path: AnyPath, format: str | None = None) -> Path:
    """Save the model version in use as one file, which holds no image, label or rater.

    Parameters
    ----------
    study : Session
    path : path
        The file's name. Its suffix is added if it is missing.
    format : {"dubito", "onnx"}, optional
        By default ONNX if the name ends in ``.onnx``, and else a file that `load_model` reads.

    Returns
    -------
    pathlib.Path
        The file that was written.
    """
    _require_open(study)
    return prediction.save_model(study.folder, as_path(path), _word(ModelFormat, format))


def predict_files(
    model: "AnyPath | Session | Predictor",
    paths: AnyPath | Sequence[AnyPath],
    folder: AnyPath,
    *,
    cluster: object = None,
    workers: int | None = None,
    timeout: float | None = None,
    table_only: bool = False,
    format: str = "csv",
    mpp: float | None = None,
    channel: str | int | None = None,
    progress: Callable[[int, int, str], object] | None = None,
) -> "PredictReport":
    """Write a model's answers for any number of image files, as ``dubito predict`` does.

    A run that was stopped or killed continues when it is called again in the same way.

    Parameters
    ----------
    model : path, Session or Predictor
        A model file, ``"starter"``, a study or its folder, or what `load_model` returns.
    paths : path or sequence of paths
        Files, or folders of them.
    folder : path
        Earlier predictions in it are replaced, once the new ones are complete.
    cluster : str, distributed.Client or a Dask cluster, optional
        ``"local"`` for this computer's cores, or a scheduler's address. By default the work is
        done in this process. A script that uses ``"local"`` must keep its work under
        ``if __name__ == "__main__":``. A client or cluster that you give is left running.
    workers : int, optional
        How many a local cluster has. By default one for each core, as far as memory allows.
    timeout : float, optional
        A worker that spends so many seconds on one image or field is ended. The default is 600.
    table_only : bool, optional
        Whether to leave out masks, maps and cells. The table then counts each class's objects.
    format : {"csv", "parquet"}, optional
        Of the tables.
    mpp, channel : optional
        As for `Predictor.predict`.
    progress : callable, optional
        It is called with how many of how many are done, and the title of the stage, whenever
        these change. If it returns False, the run stops with a `DubitoError`.

    Returns
    -------
    PredictReport
        Its ``table`` is the file of predictions. Each of the first files that were left out is a
        warning, and so is a cluster that has no workers.

    Raises
    ------
    DubitoError
        If no image could be used, if images vanish meanwhile, or if the folder holds other files
        that would be overwritten.
    """
    if isinstance(model, Session):
        _require_open(model)
    if mpp is not None:
        require_type(mpp, Real, "mpp must be one number")
    choices = PredictChoices(
        mpp=mpp if mpp is None else float(mpp),
        channel=None if channel is None else checked_channel(channel) or ALL,
        table_only=bool(table_only),
        table_format=_word(TableFormat, format) or TableFormat.CSV,
    )
    watcher = prediction.RunWatcher(_on_change(progress), warn=warnings.warn)
    report = prediction.predict(
        _model(model),
        _paths(paths),
        as_path(folder),
        choices,
        _cluster(cluster, workers, timeout),
        watcher,
    )
    _warn_of(report.problems)
    if not report.images:
        raise DubitoError("No image could be used.")
    for sentence in filter(None, [report.caveat, *report.scales.warnings()]):
        warnings.warn(sentence, stacklevel=2)
    return report


def add_doubtful(
    study: Session,
    table: AnyPath,
    folders: AnyPath | Sequence[AnyPath],
    count: int = DEFAULT_DOUBTFUL,
) -> doubtful.DoubtfulReport:
    """Add the images that have the lowest DHC in a table of predictions, for review.

    Parameters
    ----------
    study : Session
    table : path
        A CSV or Parquet table that `predict_files` wrote. It may have any length.
    folders : path or sequence of paths
        Where the table's images are. They may have been moved since.
    count : int, optional
        How many images to add, up to 100,000. They go into the train split.

    Returns
    -------
    DoubtfulReport
        ``images`` counts those that were added. Each one that was left out is a warning.
    """
    _require_open(study)
    require_type(count, Integral, "count must be a whole number")
    report = doubtful.add_doubtful(study, as_path(table), _paths(folders), int(count))
    _warn_of(report.problems)
    return report


def _model(given: "AnyPath | Session | Predictor") -> Path | Session | ModelFile:
    if isinstance(given, Session):
        return given
    if isinstance(given, str | PathLike):
        return as_path(given)
    from dubito.prediction.predictor import Predictor

    require_type(given, Predictor, "The model must be a path, a study or a predictor")
    return given._file


def _on_change(
    progress: Callable[[int, int, str], object] | None,
) -> Callable[[int, int, str], bool]:
    last = None

    def goes_on(done: int, total: int, title: str) -> bool:
        nonlocal last
        before, last = last, (done, total, title)
        return progress is None or last == before or progress(*last) is not False

    return goes_on


def _cluster(where: object, workers: int | None, timeout: float | None) -> Cluster | None:
    if workers is not None:
        require_type(workers, Integral, "workers must be a whole number")
    if timeout is not None:
        require_type(timeout, Real, "timeout must be a number of seconds")
    return chosen_cluster(where, workers, timeout=timeout)


def _require_open(study: Session) -> None:
    require_type(study, Session, "The study must be what open_study or create_study returns")
    study.require_open()


def _paths(given: AnyPath | Sequence[AnyPath]) -> list[Path]:
    return (
        [as_path(given)] if isinstance(given, str | PathLike) else [as_path(path) for path in given]
    )


def _text(given: str | None) -> str | None:
    if given is not None:
        require_type(given, str, "A patient, a marker or a pattern must be text")
    return given


def _texts(given: str | Sequence[str]) -> list[str]:
    each = [given] if isinstance(given, str) or not isinstance(given, Sequence) else given
    return [text for one in each if (text := _text(one))]


def _word(kind: type[Word], given: str | None) -> Word | None:
    if given is not None and given not in list(kind):
        raise DubitoError(f"“{given}” must be one of: {', '.join(kind)}.")
    return None if given is None else kind(given)


def _warn_of_uncounted(study: Session) -> None:
    unsigned = (
        [] if study.writable else [e for e in list_cases(study) if e.is_open and not e.result]
    )
    if lacking := sum(not entry.score or entry.score.whole.uncounted > 0 for entry in unsigned):
        warnings.warn(
            f"The study is open for viewing only, so nothing was counted. Cases that lack all or "
            f"part of their count: {lacking}. Open it with writable=True to count them.",
            stacklevel=3,
        )


def _warn_of(problems: Sequence[Problem]) -> None:
    for problem in problems:
        warnings.warn(f"{problem.path}: {problem.reason}", stacklevel=3)
