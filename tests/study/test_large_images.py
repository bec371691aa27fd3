import shutil

import numpy as np
import pytest

from dubito.exchange.imports.add_images import add_images
from dubito.geometry import Rect
from dubito.learning.loop import LearningLoop
from dubito.learning.query_selection.queries import choose_queries
from dubito.learning.tasks.registry import task_for
from dubito.service.labelling.surroundings import SessionFields
from dubito.service.session import Session
from dubito.steps import finish
from dubito.study.caches.maps import MapCache
from dubito.study.caches.mosaic import Coverage, Mosaic
from dubito.study.ranking.queues import Filter
from dubito.study.settings import Settings
from dubito.study.study import Study
from dubito.study.vocabulary import SelectionReason, Split
from tests.support.clinical import GLASS, PATIENT_ID, stained, write_dicom, write_slide
from tests.support.synthetic import blobs, label, save, write_ome_set
from tests.support.transfers import items_of


@pytest.fixture
def slides(tmp_path):
    with Study.create(tmp_path / "slides", ["nucleus"], Settings(field_side=64)) as study:
        yield study


def on_glass(scale=1):
    """Tissue over x 64-200 and y 64-192 of a 320 × 256 slide, all times `scale`."""
    pixels = np.full((256, 320, 3), GLASS, np.uint8)
    pixels[64:192, 64:200] = stained((128, 136))[0]
    return pixels.repeat(scale, 0).repeat(scale, 1)


def test_20x_and_40x_slides_give_the_same_fields_of_tissue(slides, tmp_path):
    paths = [
        write_slide(tmp_path / f"{k}.svs", on_glass(k), mpp) for k, mpp in ((2, 0.2527), (1, 0.499))
    ]
    slides.catalogue.add(paths)
    fine, coarse = (slides.items.of_image(k) for k in (1, 2))
    expected = [Rect(x, y, 64, 64) for y in (64, 128) for x in (64, 128, 192)]
    assert [item.working for item in fine] == [item.level0 for item in coarse] == expected
    seen = [slides.image_of(items[0]).read(items[0].working) for items in (fine, coarse)]
    assert np.array_equal(*seen)


def test_fields_that_are_mostly_glass_are_not_asked_for(slides, tmp_path):
    slides.catalogue.add([write_slide(tmp_path / "a.svs", on_glass())], split=Split.TRAIN)
    choose_queries(slides)
    asked = slides.items.several(slides.queues.label(Filter()))
    assert len(asked) == 4 and 192 not in [item.level0.x for item in asked]


def test_a_typed_scale_cuts_afresh_until_there_are_labels(slides, tmp_path):
    known, unknown = (
        write_slide(tmp_path / "a.svs", on_glass()),
        write_slide(tmp_path / "b.svs", on_glass(2), None),
    )
    assert slides.catalogue.add([known, unknown], split=Split.AUDIT).uncalibrated_slides == 1
    assert len(slides.items.of_image(2)) == 20
    slides.tiler.set_scale(slides.catalogue.images()[1:], 0.25)
    items = slides.items.of_image(2)
    assert len(items) == 6 and {item.split for item in items} == {Split.AUDIT}
    label(slides, items[0].id, np.ones((64, 64), np.int16))
    slides.tiler.set_scale(slides.catalogue.images()[1:], 0.5)
    again = slides.items.of_image(2)
    assert [(i.id, i.level0) for i in again] == [(i.id, i.level0) for i in items]
    assert again[0].working.shape == (128, 128)


def test_the_overlay_of_a_slide_is_one_prediction_without_seams(trained, tmp_path):
    pixels = np.block([[blobs(4 * y + x, (260, 260))[0] for x in range(4)] for y in range(1)])
    trained.catalogue.add([write_slide(tmp_path / "a.svs", np.dstack([pixels] * 3))])
    items, version = trained.items.of_image(13), trained.versions.active()
    image = items[0].image
    mosaic = Mosaic(SessionFields(Session(trained), image.id, 0), image.grid)
    mosaic.refresh()
    assert mosaic.wanting(Rect(600, 0, 10, 10), 1, version.id) == [items[1].id]
    assert (
        mosaic.sample(image.bounds, 1, "entropy", version.id).coverage == Coverage.NOT_COMPUTED
    ).all()

    scored = []
    loop = LearningLoop(
        trained, lambda event: scored.extend(getattr(event, "item_ids", ())), schedule=None
    )
    loop.predict_visible_fields([items[1].id])
    loop.run(lambda: task_for(trained), until_idle=True)
    assert scored == [items[1].id, items[0].id]
    mosaic.refresh(scored)
    whole = finish(
        task_for(trained).restore(version).predict(trained.image_of(items[0]), image.bounds)
    )
    sample = mosaic.sample(image.bounds, 1, "entropy", version.id)
    assert (sample.coverage == Coverage.FRESH).all() and (sample.mask != whole.mask).mean() < 1e-4
    np.testing.assert_allclose(
        sample.heat_bits.view(np.float16), whole.maps["entropy"], rtol=0.04, atol=2e-3
    )

    far = mosaic.sample(image.bounds.reduced(32), 32, "entropy", version.id + 1)
    assert (far.coverage == Coverage.STALE).all()
    assert far.heat_bits.view(np.float16).mean(dtype=float) > whole.maps["entropy"].mean(
        dtype=float
    )

    hidden, stamp = items[0].level0, mosaic.stamp(items[0].level0)
    assert sample.mask[hidden.slices].any()
    trained.queues.ask([], withdraw=[items[0].id])
    trained.queues.ask([(items[0].id, SelectionReason.RANDOM)])
    mosaic.refresh(())
    assert mosaic.stamp(hidden) != stamp
    for step in (1, 32):
        seen = mosaic.sample(image.bounds.reduced(step), step, "entropy", version.id)
        inside = hidden.reduced(step).slices
        assert not (seen.mask[inside].any() or seen.heat_bits[inside].any())
        assert seen.heat_bits.any()

    shutil.rmtree(trained.folder / "cache")
    assert len(mosaic.wanting(image.bounds, 1, version.id)) == 2


def test_the_cache_of_maps_stays_within_its_size(tmp_path):
    cache, noise = (
        MapCache(tmp_path / "c", 5000),
        np.random.default_rng(0).integers(0, 9999, 1000, np.int16),
    )
    for item_id in range(6):
        cache.put(item_id, 1, noise)
    assert [cache.has(item_id, 1) for item_id in range(6)] == [False] * 4 + [True] * 2
    next((tmp_path / "c").glob("5-*")).write_bytes(b"damaged")
    assert cache.get(5, 1) is None and np.array_equal(cache.get(4, 1), noise)


def test_two_dicom_images_of_one_patient_share_a_split_under_a_pseudonym(empty_study, tmp_path):
    for k in range(40):
        write_dicom(tmp_path / f"pacs/{k}", blobs(k)[0], PatientID=f"{PATIENT_ID}-{k % 20}")
    write_dicom(
        tmp_path / "pacs/stack", np.stack([blobs(k)[0] for k in range(3)]), PatientID="anonymous"
    )
    add_images(empty_study, [tmp_path / "pacs"])
    items = items_of(empty_study)
    splits = {(int(item.path.name) % 20, item.split) for item in items if item.by_patient}
    assert len(splits) == 20 and len({split for _, split in splits}) > 1
    assert [item.frame for item in items if not item.by_patient] == [0, 1, 2]
    stored = (empty_study.folder / "study.db").read_bytes().lower()
    assert PATIENT_ID.lower().encode() not in stored and b"placeholder" not in stored


def test_the_slices_of_an_anonymous_scan_share_a_split_and_an_order(study, tmp_path):
    shared = {"PatientID": "ANONYMOUS", "StudyInstanceUID": "1.2", "SeriesInstanceUID": "1.2.3"}
    paths = [
        write_dicom(tmp_path / f"ct/{k}", blobs(k)[0], InstanceNumber=30 - k, **shared)
        for k in range(30)
    ]
    study.catalogue.add(paths)
    slices = study.items.several(study.items.slices(study.items.get(13)))
    assert [item.path for item in slices] == paths[::-1]
    assert len({item.split for item in slices}) == 1


def test_the_files_of_one_ome_tiff_are_one_image(empty_study, tmp_path):
    write_ome_set(tmp_path)
    report = empty_study.catalogue.add(sorted(tmp_path.glob("*.tif")))
    assert (report.images, report.items, report.problems) == (1, 3, [])


def test_correcting_a_mistyped_scale_corrects_the_working_scale(slides, tmp_path):
    slides.catalogue.add([write_slide(tmp_path / "a.svs", on_glass(2), None)])
    for mpp in (25, 0.25):
        slides.tiler.set_scale(slides.catalogue.images(), mpp)
    assert (slides.tiler.working_mpp(), slides.items.counts().items) == (0.5, 6)


def test_a_folder_of_masks_beside_the_images_is_not_added(study, tmp_path):
    report = add_images(study, [tmp_path])
    assert (report.images, [problem.path.name for problem in report.problems]) == (0, ["masks"])


def test_adding_can_be_stopped_and_taken_up_again(empty_study, tmp_path):
    paths = [save(tmp_path / f"{k}.png", blobs(k)[0]) for k in range(8)]
    assert empty_study.catalogue.add(paths, progress=lambda done, total: done < 3).images == 3
    assert empty_study.catalogue.add(paths).images == 5
