import gc
import os
import shutil
import sys
import threading
from functools import partial
from pathlib import Path
from time import monotonic

import pytest
from filelock import FileLock
from huggingface_hub import constants as hub_settings
from hypothesis import HealthCheck, settings

from dubito.demo.studies import prepare_demo
from dubito.scoring.field_detector import count_slides
from dubito.study.settings import TaskKind
from dubito.study.study import Study
from dubito.study.vocabulary import Split
from dubito_app import user_folders
from dubito_app.cli.main import main
from tests.support import databases
from tests.support.ki67 import SECTIONS, ki67_study
from tests.support.marked import label_truly, marked_study, write_backbone
from tests.support.samples import served_samples, write_samples
from tests.support.synthetic import label, write_blobs
from tests.support.training import learn

os.environ["QT_QPA_PLATFORM"] = "offscreen"
# The tests count on the processor's batches and defaults. `benchmarks.graphics_card` tries a card.
os.environ["DUBITO_DEVICE"] = "cpu"
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
databases.share_compiled_statements()
databases.copy_new_databases()
gc.set_threshold(20_000)
LASTING = "dubito-learning", "zarr_", "asyncio_", "tqdm_monitor", "Dask-"
"""Threads that a process starts once, for good: torch's, the tile reader's, and others'."""


MODULES_OF_A_LIBRARY = 50
frozen_modules = 0


def pytest_runtest_logstart():
    """Every collection of garbage would otherwise search all the libraries' objects."""
    global frozen_modules
    if len(sys.modules) - frozen_modules > MODULES_OF_A_LIBRARY:
        frozen_modules = len(sys.modules)
        gc.collect()
        gc.freeze()


@pytest.fixture(autouse=True)
def no_leaked_threads():
    """Whatever a test opens must end its threads when it is closed."""
    before = set(threading.enumerate())
    yield
    started = [t for t in set(threading.enumerate()) - before if not t.name.startswith(LASTING)]
    deadline = monotonic() + 30
    for thread in started:
        if not thread.name.startswith("Dummy"):  # Python's stand-in for one that a library made.
            thread.join(max(0, deadline - monotonic()))
            assert not thread.is_alive(), f"The thread “{thread.name}” is still running."


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("DUBITO_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("DUBITO_DEVICE", "cpu")  # So that a test's choice of device ends with it.


@pytest.fixture(autouse=True)
def empty_hub(tmp_path, monkeypatch):
    """No test finds a downloaded network, or can fetch one, unless it says so."""
    monkeypatch.setattr(hub_settings, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(hub_settings, "HF_HUB_OFFLINE", True)


@pytest.fixture
def small_crops(monkeypatch):
    """For long training on small objects, which need not see as far as real ones."""
    monkeypatch.setattr("dubito.models.workload.DeviceBudget.crop", 64)


@pytest.fixture
def dubito(monkeypatch, capsys):
    def run(*words, status=0):
        monkeypatch.setattr(sys, "argv", ["dubito", *map(str, words)])
        with pytest.raises(SystemExit) as end:
            main()
        printed = capsys.readouterr()
        assert end.value.code == status, printed.err
        return printed

    return run


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Returns the folder of a name, which `make` fills in the first process that asks for it."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def folder_of(name, make):
        folder, done = root / f"once-{name}", root / f"once-{name}.done"
        with FileLock(root / f"once-{name}.lock"):
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                make(folder)
                done.touch()
        return folder

    return folder_of


@pytest.fixture(scope="session")
def small_backbone(made_once):
    return made_once("backbones", lambda folder: write_backbone(folder / "small")) / "small"


@pytest.fixture
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real images in ../shared/data")
    return folder


@pytest.fixture
def sample_server(tmp_path, monkeypatch):
    """It stands in for the demos' public images and their addresses."""
    with served_samples(tmp_path / "listed", monkeypatch) as server:
        yield server


@pytest.fixture
def demos_home(sample_server, made_once):
    """The user's folder of demos, in which the X-ray demo has been made from generated images."""

    def make(folder):
        prepare_demo(folder / "Demos", "xray", samples=write_samples(folder / "stick"))

    return Path(shutil.copytree(made_once("demos", make) / "Demos", user_folders.demos()))


@pytest.fixture
def empty_study(tmp_path):
    with Study.create(tmp_path / "study", ["blob"]) as study:
        yield study


@pytest.fixture
def study(empty_study, tmp_path):
    """Twelve unlabelled images: items 1-6 train, 7-9 tune and 10-12 audit."""
    fill(empty_study, tmp_path)
    return empty_study


def fill(study, folder):
    paths = write_blobs(folder, 12)
    for split, part in zip(Split, (paths[:6], paths[6:9], paths[9:]), strict=True):
        study.catalogue.add(part, split=split)


def _train(folder):
    with Study.create(folder / "study", ["blob"]) as study:
        fill(study, folder)
        for item_id in (1, 2, 3, 10, 11, 12):
            label(study, item_id)
        learn(study, steps=150)


@pytest.fixture(scope="session")
def _trained_once(made_once):
    return made_once("trained", _train) / "study"


@pytest.fixture
def trained_folder(_trained_once, tmp_path):
    """A copy of a study like `study`, with items 1-3 and 10-12 labelled and a good model."""
    return Path(shutil.copytree(_trained_once, tmp_path / "trained"))


@pytest.fixture
def trained(trained_folder):
    with Study(trained_folder) as study:
        yield study


def _count(folder):
    with ki67_study(folder, list(SECTIONS)) as study:
        count_slides(study)


@pytest.fixture(scope="session")
def _counted_once(made_once):
    return made_once("counted", _count) / "study"


@pytest.fixture
def counted_folder(_counted_once, tmp_path):
    """A copy of a study whose cases 1-3 are the generated `SECTIONS`, counted by the starter."""
    return Path(shutil.copytree(_counted_once, tmp_path / "counted"))


@pytest.fixture
def counted(counted_folder):
    with Study(counted_folder) as study:
        yield study


@pytest.fixture(scope="session")
def _taught_once(made_once, small_backbone):
    def teach(task, folder):
        names = "<b>red</b>", "$green^$", "blue"
        with marked_study(folder, TaskKind(task), 220, small_backbone, names, held_out=20) as study:
            label_truly(study, [*range(1, 71), *range(181, 221)])
            learn(study)

    return lambda task: made_once(task, partial(teach, task)) / "study"


@pytest.fixture
def well_taught(_taught_once, tmp_path):
    """Copies a study of whole images with a good model, in which only items 71-180 are open."""
    return lambda task: Path(shutil.copytree(_taught_once(task), tmp_path / "taught"))
