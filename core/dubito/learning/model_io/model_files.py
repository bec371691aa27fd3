"""A model as one file, to predict with or to start another study with.

It is a safetensors file, whose metadata holds a description in JSON and a checksum of both.
"""

import hashlib
import json
from dataclasses import dataclass, field, replace
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from dubito.errors import DubitoError
from dubito.images.channel_views import GREY_PLANES
from dubito.images.info import MAX_SIDE
from dubito.learning.model_io.readiness import unseen_sentence, version_for_results
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.learning.tasks.whole_image.backbones import BackboneFiles, require_supported
from dubito.learning.tasks.whole_image.config import ClassifierConfig
from dubito.models.segmentation.preprocessing import MAX_SHRINK
from dubito.models.segmentation.trunk_registry import TRUNKS
from dubito.saving import write_file
from dubito.study.checkpoints.backbones import FILES
from dubito.study.options import ABSENT_ID, Options
from dubito.study.presets import preset_named
from dubito.study.records import Version
from dubito.study.settings import MAX_ENSEMBLE, Settings, TaskKind, checked_class_names
from dubito.study.study import Study, is_study

SUFFIX = ".dubito-model"
FORMAT = "1"
MAX_BYTES = 500_000_000
STARTER = f"starter-nuclei{SUFFIX}"
STARTER_NAME = "starter"
ONLY_FOR_OUTLINES = "A nuclear channel is for the task “segment”, which outlines structures."
_BACKBONE = "backbone/"
_KEPT_SETTINGS = "preset", "whole_up_to", "field_side", "scales_by_nuclei"
_KEPT_OPTIONS = "costs", "ordered", "onset_id"
_MAX_CHANNELS = 1000
_MAX_PASSES = 1000
_MAX_FEATURES = 100_000


@dataclass(frozen=True, kw_only=True)
class ModelFile:
    config: SegmenterConfig | ClassifierConfig
    class_names: list[str]
    """Of the outputs, less background."""
    working_mpp: float | None
    weights: bytes
    backbone: BackboneFiles | None = None
    settings: Settings = field(default_factory=Settings)
    """Its study's task, and the settings by which that scales an image and cuts it into fields."""
    options: Options = field(default_factory=Options)
    """Its study's costs and grades, by which a model of whole images decides."""

    @property
    def task(self) -> TaskKind:
        return TaskKind(self.settings.task)

    @property
    def classes(self) -> dict[int, str]:
        """Names by the ids that they had in its study, so that its masks are the study's."""
        class_ids = self.config.class_ids[len(self.task.spec.implied_classes) :]
        return dict(zip(class_ids, self.class_names, strict=True))

    @property
    def caveat(self) -> str:
        """What to know before trusting it, if anything."""
        return unseen_sentence(self.class_names, self.config.stored())

    @property
    def nuclear_channel(self) -> str | None:
        return self.config.nuclear_channel if isinstance(self.config, SegmenterConfig) else None

    def with_nuclear_channel(self, choice: str | None) -> "ModelFile":
        if not isinstance(self.config, SegmenterConfig):
            raise DubitoError(ONLY_FOR_OUTLINES)
        return replace(self, config=self.config.with_nuclear_channel(choice))

    def write(self, path: Path) -> None:
        try:
            tensors = safetensors.numpy.load(self.weights)
        except safetensors.SafetensorError as error:
            raise DubitoError("The model’s file is damaged.") from error
        about: dict[str, object] = {"classes": self.class_names, "working_mpp": self.working_mpp}
        about["settings"] = {name: getattr(self.settings, name) for name in _KEPT_SETTINGS}
        if self.task != TaskKind.SEGMENT:
            about["options"] = {name: getattr(self.options, name) for name in _KEPT_OPTIONS}
            about |= {"task": self.task, "backbone": self.backbone and self.backbone.title}
        for name, content in self.backbone.contents.items() if self.backbone else ():
            tensors[_BACKBONE + name] = np.frombuffer(content, np.uint8)
        description = json.dumps({**about, "recipe": self.config.stored()})
        metadata = {
            "dubito_format": FORMAT,
            "description": description,
            "sha256": _checksum(description, tensors),
        }
        write_file(path, safetensors.numpy.save(tensors, metadata))


def file_name(path: Path, name: str, suffix: str) -> Path:
    """Where a model is saved. `name` is used if `path` is a folder."""
    if path.is_dir():
        path /= name
    # With this suffix, it can never take the place of an image or of the study's own files.
    return path if path.suffix == suffix else Path(f"{path}{suffix}")


def names_a_model(path: Path) -> bool:
    """Rather than a study."""
    is_named_so = path.suffix == SUFFIX or str(path) == STARTER_NAME
    return path.is_file() or (is_named_so and not is_study(path))


def find_model(path: Path) -> ModelFile:
    """A file, or by its name the starter, as a study of nuclei begins with it."""
    if str(path) == STARTER_NAME and not path.is_file():
        starter = starter_model()
        settings = replace(starter.settings, scales_by_nuclei=True)
        return replace(starter, working_mpp=preset_named("nuclei").working_mpp, settings=settings)
    if is_study(path):
        raise DubitoError(f"“{path}” is a study. Save its model first, with “dubito save-model”.")
    return read_model(path)


def read_model(path: Path) -> ModelFile:
    if not path.is_file():
        raise DubitoError(f"There is no file “{path}”.")
    if path.suffix.lower() == ".onnx":
        raise DubitoError(
            f"“{path.name}” is an ONNX file, which is for other programs. Dubito loads a model "
            f"that was saved as {SUFFIX}."
        )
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
        config = _config_of(task, about["recipe"])
        # A file that states no costs decides by those that it was trained for.
        trained_for = vars(config.aim) if isinstance(config, ClassifierConfig) else {}
        model = ModelFile(
            config=config,
            class_names=checked_class_names(about["classes"], task),
            working_mpp=about["working_mpp"] and float(about["working_mpp"]),
            weights=safetensors.numpy.save(tensors),
            backbone=backbone,
            settings=Settings(task, **about.get("settings", {})),
            options=Options(**about.get("options", trained_for)),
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


def model_of(study: Study, version: Version | None = None) -> ModelFile:
    """The version in use unless another is given, with no image, label or rater."""
    version = version or version_for_results(study)
    config = _config_of(study.settings.task, version.config)
    names, backbone = {c.id: c.name for c in study.classes}, None
    if isinstance(config, ClassifierConfig) and (key := config.sight.backbone):
        backbone = BackboneFiles(study.backbones.title(key), study.backbones.contents(key))
    return ModelFile(
        config=config,
        class_names=[names[class_id] for class_id in config.class_ids if class_id in names],
        working_mpp=study.tiler.working_mpp(),
        weights=study.versions.weights(version.id),
        backbone=backbone,
        settings=study.settings,
        options=study.options.get(),
    )


def _config_of(task: TaskKind, stored: dict[str, Any]) -> SegmenterConfig | ClassifierConfig:
    return (SegmenterConfig if task == TaskKind.SEGMENT else ClassifierConfig).from_stored(stored)


def _checksum(description: str, tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, values in sorted(tensors.items()):
        digest.update(f"{name} {values.dtype} {values.shape}".encode() + values.tobytes())
    return digest.hexdigest()


def _require_sense(model: ModelFile, tensors: dict[str, np.ndarray]) -> None:
    config, classes = model.config, len(model.class_names)
    counts = [(config.passes, 1, _MAX_PASSES), (config.seed, 0, 2**31)]
    counts += [(class_id, 1, 2**15 - 1) for class_id in model.classes]
    counts += [(model.settings.whole_up_to, 1, MAX_SIDE), (model.settings.field_side, 1, MAX_SIDE)]
    if isinstance(config, SegmenterConfig):
        architecture = config.architecture
        counts += [
            (architecture.networks, 1, MAX_ENSEMBLE),
            (architecture.channels, 3, _MAX_CHANNELS),
            (config.preparation.shrink, 1, MAX_SHRINK),
            (config.preparation.smallest_object, 1, 10_000),
            (config.preparation.whole_side or 16, 16, 4096),
        ]
        last = tensors[f"networks.{architecture.networks - 1}.head.output.bias"]
        fits = architecture.size in TRUNKS and architecture.classes == classes + 1 == len(last)
        fits &= 0 < config.preparation.core_below < 1
        fits &= GREY_PLANES + len(config.markers) <= architecture.channels
        fits &= isinstance(config.nuclear_channel, str | None)
        fits &= all(isinstance(m.name, str) and 0 <= m.min_spread < np.inf for m in config.markers)
    else:
        counts += [(config.members, 1, MAX_ENSEMBLE), (config.features, 1, _MAX_FEATURES)]
        last = tensors[f"members.{config.members - 1}.output.bias"]
        fits = {len(last), len(config.thresholds), len(config.examples)} == {classes}
        fits &= np.asarray(config.least_possible, float).shape in ((), (classes,))
        fits &= bool(config.sight.backbone) == bool(model.backbone)
        fits &= config.exclusive == model.task.spec.exclusive
        priced = {class_id for *pair, _ in model.options.costs for class_id in pair}
        fits &= priced | {model.options.onset_id} <= {*model.classes, ABSENT_ID, None}
    if not (
        fits
        and 0 < config.temperature < np.inf
        and all(isinstance(value, int) and least <= value <= most for value, least, most in counts)
        and all(np.isfinite(values).all() for values in tensors.values())
    ):
        raise ValueError("The description does not fit the weights.")
