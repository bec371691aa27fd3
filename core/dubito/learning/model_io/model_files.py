"""A model as one file, to start another study with.

It is a safetensors file, whose metadata holds a description in JSON and a checksum of both.
"""

import hashlib
import json
from dataclasses import dataclass
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from dubito.errors import DubitoError, StorageError
from dubito.learning.model_io.readiness import version_for_results
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.learning.tasks.whole_image.backbones import BackboneFiles, require_supported
from dubito.learning.tasks.whole_image.config import ClassifierConfig
from dubito.models.segmentation.preprocessing import MAX_SHRINK
from dubito.models.segmentation.trunk_registry import TRUNKS
from dubito.saving import replacing
from dubito.study.checkpoints.backbones import FILES
from dubito.study.settings import MAX_ENSEMBLE, TaskKind, checked_class_names
from dubito.study.study import Study

SUFFIX = ".dubito-model"
FORMAT = "1"
MAX_BYTES = 500_000_000
STARTER = f"starter-nuclei{SUFFIX}"
_BACKBONE = "backbone/"
_MAX_CHANNELS = 1000
_MAX_PASSES = 1000
_MAX_FEATURES = 100_000


@dataclass(frozen=True)
class ModelFile:
    recipe: SegmenterConfig | ClassifierConfig
    class_names: list[str]
    """Of the outputs, less background."""
    working_mpp: float | None
    weights: bytes
    backbone: BackboneFiles | None = None

    @property
    def task(self) -> TaskKind:
        if isinstance(self.recipe, SegmenterConfig):
            return TaskKind.SEGMENT
        return TaskKind.CLASSIFY if self.recipe.exclusive else TaskKind.MULTILABEL

    def write(self, path: Path) -> None:
        tensors = safetensors.numpy.load(self.weights)
        about: dict[str, object] = {"classes": self.class_names, "working_mpp": self.working_mpp}
        if self.task != TaskKind.SEGMENT:
            about |= {"task": self.task, "backbone": self.backbone and self.backbone.title}
        for name, content in self.backbone.contents.items() if self.backbone else ():
            tensors[_BACKBONE + name] = np.frombuffer(content, np.uint8)
        description = json.dumps({**about, "recipe": self.recipe.stored()})
        metadata = {
            "dubito_format": FORMAT,
            "description": description,
            "sha256": _checksum(description, tensors),
        }
        try:
            with replacing(path) as unfinished:
                unfinished.write_bytes(safetensors.numpy.save(tensors, metadata))
        except OSError as error:
            raise StorageError(f"Cannot write “{path}”: {error.strerror}.") from error


def read_model(path: Path) -> ModelFile:
    if not path.is_file():
        raise DubitoError(f"There is no file “{path}”.")
    if path.stat().st_size > MAX_BYTES:
        raise DubitoError(
            f"“{path.name}” is over {MAX_BYTES // 10**6} MB, so it is no Dubito model."
        )
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if "dubito_format" not in metadata:
                raise DubitoError(f"“{path.name}” holds weights, but was not saved by Dubito.")
            if metadata["dubito_format"] != FORMAT:
                raise DubitoError(f"“{path.name}” was saved by a newer Dubito. Update this one.")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if _checksum(metadata["description"], tensors) != metadata["sha256"]:
            raise DubitoError(f"“{path.name}” is damaged. Copy or save it again.")
        about = json.loads(metadata["description"])
        task, backbone = TaskKind(about.get("task", TaskKind.SEGMENT)), None
        if about.get("backbone"):
            contents = {name: tensors.pop(_BACKBONE + name).tobytes() for name in FILES}
            require_supported(backbone := BackboneFiles(str(about["backbone"]), contents))
        model = ModelFile(
            _recipe_of(task, about["recipe"]),
            checked_class_names(about["classes"], task),
            about["working_mpp"] and float(about["working_mpp"]),
            safetensors.numpy.save(tensors),
            backbone,
        )
        _require_sense(model, tensors)
    except OSError as error:
        raise DubitoError(f"“{path.name}” cannot be read ({error}).") from error
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError) as error:
        raise DubitoError(
            f"“{path.name}” is not a model saved by Dubito, or is damaged or incomplete."
        ) from error
    return model


def starter_model() -> ModelFile:
    with as_file(files("dubito_resources") / STARTER) as path:
        return read_model(path)


def save_model(study: Study, path: Path) -> Path:
    """Write the version in use, with no image, label or rater. Returns the file's full name."""
    version = version_for_results(study)
    if path.is_dir():
        path /= study.folder.resolve().name
    # With this suffix, it can never take the place of an image or of the study's own files.
    path = path if path.suffix == SUFFIX else Path(f"{path}{SUFFIX}")
    recipe = _recipe_of(study.settings.task, version.recipe)
    names, backbone = {c.id: c.name for c in study.classes}, None
    if isinstance(recipe, ClassifierConfig) and (key := recipe.sight.backbone):
        backbone = BackboneFiles(study.backbones.title(key), study.backbones.contents(key))
    model = ModelFile(
        recipe,
        [names[class_id] for class_id in recipe.class_ids if class_id in names],
        study.tiler.working_mpp(),
        study.versions.weights(version.id),
        backbone,
    )
    try:
        model.write(path)
    except safetensors.SafetensorError as error:
        raise DubitoError(f"The file of model version {version.id} is damaged.") from error
    return path


def _recipe_of(task: TaskKind, stored: dict[str, Any]) -> SegmenterConfig | ClassifierConfig:
    return (SegmenterConfig if task == TaskKind.SEGMENT else ClassifierConfig).from_stored(stored)


def _checksum(description: str, tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, values in sorted(tensors.items()):
        digest.update(f"{name} {values.dtype} {values.shape}".encode() + values.tobytes())
    return digest.hexdigest()


def _require_sense(model: ModelFile, tensors: dict[str, np.ndarray]) -> None:
    recipe, classes = model.recipe, len(model.class_names)
    counts = [(recipe.passes, 1, _MAX_PASSES), (recipe.seed, 0, 2**31)]
    if isinstance(recipe, SegmenterConfig):
        architecture = recipe.architecture
        counts += [
            (architecture.networks, 1, MAX_ENSEMBLE),
            (architecture.channels, 3, _MAX_CHANNELS),
            (recipe.preparation.shrink, 1, MAX_SHRINK),
            (recipe.preparation.smallest_object, 1, 10_000),
            (recipe.preparation.whole_side or 16, 16, 4096),
        ]
        last = tensors[f"networks.{architecture.networks - 1}.head.output.bias"]
        fits = architecture.size in TRUNKS and architecture.classes == classes + 1 == len(last)
    else:
        counts += [(recipe.members, 1, MAX_ENSEMBLE), (recipe.features, 1, _MAX_FEATURES)]
        last = tensors[f"members.{recipe.members - 1}.output.bias"]
        fits = {len(last), len(recipe.thresholds), len(recipe.examples)} == {classes}
        fits &= bool(recipe.sight.backbone) == bool(model.backbone)
    if not (
        fits
        and 0 < recipe.temperature < np.inf
        and all(isinstance(value, int) and least <= value <= most for value, least, most in counts)
        and all(np.isfinite(values).all() for values in tensors.values())
    ):
        raise ValueError("The description does not fit the weights.")
