"""Damaged forms of every kind of file that Dubito reads, under a cap on time and memory.

Each must be read, or refused with a DubitoError. The reading happens in a process of its own.
"""

import json
import re
import resource
import shutil
import signal
import traceback
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import openpyxl
import tifffile
from pycocotools import mask as run_lengths
from roifile import ImagejRoi

from dubito.errors import DubitoError
from dubito.exchange.cost_table import read_costs
from dubito.exchange.imports.label_tables import import_tables
from dubito.exchange.imports.labels import import_labels
from dubito.exchange.imports.matching import ImageIndex
from dubito.exchange.imports.patients import read_patients
from dubito.exchange.imports.regions import RegionUse, import_regions, region_names
from dubito.exchange.imports.survey import survey_files
from dubito.exchange.inspection import inspect_file
from dubito.exchange.options import ImportChoices
from dubito.exchange.packing import pack_study, unpack_study
from dubito.geometry import Rect
from dubito.images.display import render
from dubito.images.files import open_image
from dubito.images.readers.packed import write_packed
from dubito.learning.model_io.model_files import read_model, starter_model
from dubito.study.settings import Settings, TaskKind
from dubito.study.study import Study
from tests.support import databases, forks
from tests.support.clinical import stained, write_dicom, write_slide
from tests.support.synthetic import blobs, save

SECONDS = 10
SPARE_BYTES = 3_000_000_000

_RING = [[5, 5], [40, 6], [38, 41], [4, 40], [5, 5]]
_CLASS = {"classification": {"name": "blob"}, "objectType": "annotation", "name": "a"}
_DOCUMENTS = {
    "qupath.geojson": {
        "type": "FeatureCollection",
        "features": [
            {"type": "Feature", "properties": _CLASS, "geometry": geometry}
            for geometry in (
                {"type": "Polygon", "coordinates": [_RING], "plane": {"z": 0, "t": 0}},
                {"type": "MultiPolygon", "coordinates": [[_RING]]},
            )
        ],
    },
    "coco.json": {
        "images": [{"id": 1, "file_name": "a.png", "width": 64, "height": 64}],
        "categories": [{"id": 1, "name": "blob"}],
        "annotations": [
            {"image_id": 1, "category_id": 1, "segmentation": marks, "bbox": [1, 2, 9, 9]}
            for marks in (
                [np.ravel(_RING).tolist()],
                {"size": [64, 64], "counts": [70, 9, 4017]},
                {
                    "size": [64, 64],
                    "counts": run_lengths.encode(np.eye(64, dtype=np.uint8, order="F"))[
                        "counts"
                    ].decode(),
                },
            )
        ],
    },
    "labelme.json": {
        "imagePath": "a.png",
        "imageWidth": 64,
        "imageHeight": 64,
        "shapes": [
            {
                "label": "blob",
                "shape_type": kind,
                "group_id": 1,
                "points": _RING[: 2 + 2 * (kind == "polygon")],
            }
            for kind in ("polygon", "circle", "rectangle")
        ],
    },
}
_TEXTS = {
    "asap.xml": '<ASAP_Annotations><Annotations><Annotation Type="Polygon" PartOfGroup="blob">'
    + "<Coordinates>"
    + "".join(f'<Coordinate Order="{k}" X="{x}" Y="{y}"/>' for k, (x, y) in enumerate(_RING))
    + "</Coordinates></Annotation></Annotations></ASAP_Annotations>",
    "imagescope.xml": '<Annotations><Annotation Id="1" Name="blob"><Regions>'
    + '<Region Type="0" NegativeROA="0"><Vertices>'
    + "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in _RING)
    + "</Vertices></Region></Regions></Annotation></Annotations>",
    "patients.csv": "file,patient\na.png,17\n",
    "labels.csv": "file,red,green,patient\na.png,1,0,17\n",
    "costs.csv": ",red,green\nred,0,2.5\ngreen,3,0\n",
}
_VALUES = (
    None,
    True,
    -1,
    0,
    10**30,
    1e7,
    1e300,
    float("nan"),
    "",
    "x",
    "\ud800",
    [],
    {},
    [[]],
    [1],
    {"a": 1},
)
_WORDS = (
    b"-1",
    b"0",
    b"1e308",
    b"nan",
    b"99999999999",
    b"",
    b'"',
    b"\0",
    b"\n",
    b"<",
    b"\xff",
    b"9" * 5000,
)


def write_samples(folder):
    """Whole files, and the studies that they are for."""
    image = save(folder / "a.png", blobs(0)[0])
    for name, (task, classes) in {
        "masks": ("segment", ["blob"]),
        "images": ("multilabel", ["red", "green"]),
    }.items():
        with Study.create(folder / name, classes, Settings(TaskKind(task))) as study:
            study.catalogue.add([image])
    (samples := folder / "samples").mkdir()
    for name, text in (_TEXTS | {k: json.dumps(v) for k, v in _DOCUMENTS.items()}).items():
        (samples / name).write_text(text)
    ImagejRoi.frompoints(_RING).tofile(samples / "imagej.roi")
    with zipfile.ZipFile(samples / "rois.zip", "w") as archive:
        archive.write(samples / "imagej.roi", "1.roi")
    book = openpyxl.Workbook()
    for line in _TEXTS["labels.csv"].split():
        book.active.append(line.split(","))
    book.save(samples / "labels.xlsx")
    save(samples / "mask.png", blobs(0)[1].astype(np.uint8))
    write_dicom(
        samples / "image.dcm",
        np.zeros((2, 8, 8), np.int16),
        PixelSpacing=[1, 1],
        WindowCenter=4,
        WindowWidth=9,
    )
    tifffile.imwrite(
        samples / "image.ome.tif",
        np.zeros((2, 2, 8, 8), np.uint16),
        metadata={"axes": "ZCYX", "PhysicalSizeX": 1},
    )
    write_slide(samples / "image.svs", stained((64, 64))[0] // 128 * 99)
    write_packed(open_image(image), samples / "image.tif", lambda: None)
    starter_model().write(samples / "starter.dubito-model")
    with Study(folder / "masks") as study:
        pack_study(study, samples / "study.dubito")
    return sorted(samples.iterdir())


def _read(path, folder):
    if path.name.startswith("image."):
        source = open_image(path)
        render(source, source.info.frames - 1, Rect(0, 0, 8, 8).clipped(source.info.bounds))
    elif path.suffix == ".dubito-model":
        read_model(path)
    elif path.suffix == ".dubito":
        shutil.rmtree(unpack_study(path, folder / "unpacked"))
    elif path.stem == "patients":
        read_patients(path, ImageIndex({folder / "a.png": 0}))
    elif path.suffix in (".csv", ".xlsx"):
        with Study(folder / "images") as study:
            read_costs(path, study.classes, True) if path.stem == "costs" else import_tables(
                study, [path], "x", {}
            )
    else:
        with Study(folder / "masks") as study:
            survey = survey_files(study, [path], folder / "a.png")
            import_regions(study, survey, dict.fromkeys(region_names(survey), RegionUse.INCLUDE))
            study.slides.set_regions(1, [])
            import_labels(study, survey, "x", ImportChoices(mapping={"*": 1}))
        inspect_file(path)


def _places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    return [place for key in keys for place in [(node, key), *_places(node[key])]]


def damaged(sample, rng):
    content = bytearray(sample.read_bytes())
    if sample.name in _DOCUMENTS and rng.random() < 0.8:
        document = json.loads(content)
        holder, key = (places := _places(document))[rng.integers(len(places))]
        holder[key] = _VALUES[rng.integers(len(_VALUES))]
        if rng.random() < 0.15:
            del holder[key]
        return json.dumps(document).encode()
    for _ in range(rng.integers(1, 4)):
        # Headers are at the start, and a ZIP's directory at the end.
        at = int(len(content) * rng.beta(0.25, 0.5) * 0.9999)
        numbers = list(re.finditer(rb"\d+", content[:4000]))
        word = _WORDS[rng.integers(len(_WORDS))]
        match rng.integers(5):
            case 0 if numbers:
                content[slice(*numbers[rng.integers(len(numbers))].span())] = word
            case 1:
                content[at:at] = word
            case 2 if rng.random() < 0.3:
                del content[at + 1 :]
            case _:
                content[at : at + 2] = (
                    rng.choice([rng.bytes(2), b"\xff\xff", b"\x01\x7f"]).item().ljust(2, b"\0")
                )
    return bytes(content)


def _work(folder, sample, numbers, say):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_BYTES,) * 2)
    databases.share_compiled_statements()
    path = folder / sample.name
    for number in numbers:
        path.write_bytes(
            damaged(sample, np.random.default_rng(number)) if number else sample.read_bytes()
        )
        signal.alarm(SECONDS)
        try:
            _read(path, folder)
            say("read")
        except DubitoError as error:
            say("refused" if number and str(error).strip() else f"The whole file: {error}")
        except Exception:
            say(traceback.format_exc(-3))


def fuzz(folder, sample, count):
    """How many were read and refused, and by number what went wrong. Number 0 is the whole file."""
    outcomes = []
    while len(outcomes) <= count:
        worker, pipe = forks.start(_work, folder, sample, range(len(outcomes), count + 1))
        outcomes += forks.heard(pipe)
        worker.join()
        outcomes += [f"The process ended with {worker.exitcode}."] * bool(worker.exitcode)
    faults = {
        k: outcome for k, outcome in enumerate(outcomes) if outcome not in ("read", "refused")
    }
    return Counter(outcomes), faults
