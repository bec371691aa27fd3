"""Using a model on images outside its study, and saving it for use elsewhere."""

from collections.abc import Sequence
from pathlib import Path

from dubito.exchange.exports.reports import PredictReport
from dubito.exchange.options import ModelFormat
from dubito.learning.model_io import model_files
from dubito.service.session import Session
from dubito.steps import Progress, unwatched


def predict(
    model: Path,
    paths: Sequence[Path],
    folder: Path,
    mpp: float | None = None,
    progress: Progress = unwatched,
    channel: str | None = None,
) -> PredictReport:
    """`model` is a study's folder, a model file or the starter's name."""
    from dubito.exchange.exports.predictions import predict_files

    if model_files.names_a_model(model):
        return predict_files(model_files.find_model(model), paths, folder, progress, mpp, channel)
    with Session.open(model, writable=False) as session:
        return predict_files(session.study, paths, folder, progress, mpp, channel)


def save_model(model: Path, path: Path, form: ModelFormat | None = None) -> Path:
    """`model` is as for `predict`. With no `form` the suffix chooses. Returns the file's name."""
    form = form or (ModelFormat.ONNX if path.suffix.lower() == ".onnx" else ModelFormat.DUBITO)
    if model_files.names_a_model(model):
        file, name = model_files.find_model(model), model.stem
    else:
        with Session.open(model, writable=False) as session:
            file, name = model_files.model_of(session.study), model.resolve().name
    if form is ModelFormat.DUBITO:
        file.write(path := model_files.file_name(path, name, model_files.SUFFIX))
        return path
    from dubito.prediction.onnx_export import write_onnx

    write_onnx(file, path := model_files.file_name(path, name, ".onnx"))
    return path
