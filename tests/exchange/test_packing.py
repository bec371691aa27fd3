import zipfile
from dataclasses import replace

import numpy as np
import pytest
import shapely
import tifffile

from dubito.errors import DubitoError
from dubito.exchange.packing import pack_study, unpack_study
from dubito.geometry import Rect
from dubito.images.display import render
from dubito.images.files import open_image
from dubito.images.readers.packed import write_packed
from dubito.quantify.rois import Region
from dubito.scoring.slide_loader import SlideLoader
from dubito.study.cases.detections import unpacked
from dubito.study.cases.signed_results import Decision, Signature
from dubito.study.records import LabelSubmission
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, Status
from tests.support.clinical import PATIENT_ID, PATIENT_NAME, write_dicom
from tests.support.ki67 import census_of, whole

SECRET = "Placeholder"


def assert_same(ours, theirs, slack):
    hidden = dict.fromkeys(("series", "stack", "examination", "patient_id"), "") | {
        "unread_series": 0
    }
    assert theirs.info == replace(ours.info, **hidden) and theirs.levels == ours.levels
    frame = ours.info.frames - 1
    for downsample in (1, 4):
        region = ours.info.bounds.reduced(downsample).clipped(Rect(0, 0, 700, 700))
        ours.colour_profile = None
        a, b = (render(source, frame, region, downsample).astype(int) for source in (ours, theirs))
        assert abs(a - b).mean() <= slack


def test_a_pack_holds_the_work_and_no_name(counted, tmp_path):
    scan = write_dicom(
        tmp_path / SECRET / f"{SECRET}.dcm",
        np.arange(64, dtype=np.int16).reshape(8, 8),
        "MONOCHROME1",
    )
    counted.catalogue.add([scan])
    item = counted.items.first_of(4, 0)
    counted.labels.submit(
        item.id,
        LabelSubmission(np.ones((8, 8), np.int16), SECRET, Origin.DRAWN, SelectionReason.REVIEW),
    )
    counted.notes.add(item.id, Status.REFERRED, SECRET, SECRET)
    counted.slides.set_regions(1, [Region(1, SECRET, True, shapely.box(0, 0, 400, 400))])
    counted.results.sign(
        1, census_of(counted, 1).scored_slide, Signature(Decision.ACCEPTED, SECRET, SECRET), ()
    )
    counted.slides.refer(2, SECRET)

    path = pack_study(counted, tmp_path / "talk").path
    for secret in (
        SECRET,
        SECRET.lower(),
        PATIENT_NAME,
        PATIENT_ID,
        "near.svs",
        "Aperio",
        tmp_path.name,
    ):
        assert secret.encode() not in path.read_bytes()
    with Study(unpack_study(path, tmp_path / "elsewhere")) as study:
        assert not study.links.broken() and [whole(study, k) for k in (1, 2)] == [
            whole(counted, k) for k in (1, 2)
        ]
        assert (study.labels.raster(study.items.get(item.id).revision_id) == 1).all()
        assert study.versions.weights(1) == counted.versions.weights(1)
        signed = SlideLoader(study).scored_slide(slide := study.slides.get(1))
        assert signed.regions[0].name == signed.score.regions[0].name == "Region 1"
        assert signed.score.basis.fingerprint == slide.image.file.fingerprint
        with study.database.reading() as connection:
            content = connection.exec_driver_sql("SELECT content FROM results").scalar()
        assert SECRET.encode() not in unpacked(content)["regions"].tobytes()
        assert_same(open_image(scan), open_image(study.items.get(item.id).path), 0)
        assert_same(open_image(counted.slides.get(1).image.path), open_image(slide.image.path), 4)
    assert unpack_study(path, tmp_path / "elsewhere").name == "elsewhere 2"


def test_channels_and_planes_keep_their_values(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 60_000, (3, 2, 600, 70), np.uint16)
    tifffile.imwrite(tmp_path / "a.ome.tif", pixels, metadata={"axes": "ZCYX"})
    write_packed(source := open_image(tmp_path / "a.ome.tif"), tmp_path / "b.tif", lambda: None)
    assert np.array_equal(
        open_image(tmp_path / "b.tif").read(2, source.info.bounds), np.moveaxis(pixels[2], 0, 2)
    )


def test_real_files_look_the_same_when_packed(shared_data, tmp_path):
    packed = 0
    for path in sorted((shared_data / "formats").glob("[dmpw]*/*")):
        try:
            source = open_image(next(path.iterdir()) if path.is_dir() else path)
        except DubitoError:
            continue
        if source.info.bounds.area > 10**7:
            continue
        write_packed(source, target := tmp_path / f"{packed}.tif", lambda: None)
        assert_same(source, open_image(target), 3 * (source.info.kind == "slide"))
        packed += 1
    assert packed >= 30


def test_a_missing_image_stops_the_pack_and_leaves_nothing(study, tmp_path):
    study.items.get(5).path.unlink()
    with pytest.raises(DubitoError, match="png” cannot be packed"):
        pack_study(study, tmp_path / "out" / "talk")
    assert not any(tmp_path.glob("out/*"))


@pytest.mark.parametrize(
    "name", ["../outside", "/outside", "images/../../outside", "..\\outside", "C:/outside"]
)
def test_an_archive_cannot_write_outside_its_folder(study, tmp_path, name):
    path = pack_study(study, tmp_path / "talk").path
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(name, "text")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(DubitoError, match="never packs"):
        unpack_study(path, tmp_path / "unpacked")
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "outside itself"), (bytes(10**7), "far more")],
    ids=["paths", "size"],
)
def test_a_pack_that_dubito_did_not_make_is_refused(study, tmp_path, content, words):
    with zipfile.ZipFile(tmp_path / "a.dubito", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("study.db", content or (study.folder / "study.db").read_bytes())
    with pytest.raises(DubitoError, match=words):
        unpack_study(tmp_path / "a.dubito", tmp_path / "unpacked")


def test_a_pack_that_was_not_named_is_not_replaced(study, tmp_path):
    names = [pack_study(study, tmp_path).path.name for _ in range(2)]
    assert names == ["Study.dubito", "Study 2.dubito"]
