"""Using a model on images outside its study, and saving it for use elsewhere."""

from collections.abc import Sequence
from pathlib import Path

from dubito.cluster.choice import Cluster
from dubito.exchange.exports.predictions import RunWatcher, predict_files
from dubito.exchange.exports.reports import PredictReport
from dubito.exchange.options import ModelFormat, PredictChoices
from dubito.learning.model_io import model_files
from dubito.service.session import Session

__all__ = ["RunWatcher", "predict", "save_model"]


def predict(
    model: Path | Session | model_files.ModelFile,
    paths: Sequence[Path],
    folder: Path,
    choices: PredictChoices,
    cluster: Cluster | None = None,
    watcher: RunWatcher | None = None,
) -> PredictReport:
    """As a path, `model` is a study's folder, a model file or the starter's name."""
    if isinstance(model, Path) and not model_files.names_a_model(model):
        with Session.open(model, writable=False) as session:
            return predict(session, paths, folder, choices, cluster, watcher)
    if isinstance(model, Path):
        model = model_files.find_model(model)
    source = model.study if isinstance(model, Session) else model
    return predict_files(source, paths, folder, choices, cluster, watcher)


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
