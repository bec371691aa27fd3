"""Counts, corrections and signed results, as this release and others store their nuclei."""

import numpy as np
import pytest
from numpy.lib.recfunctions import repack_fields
from sqlalchemy import select, update

from dubito.editing.raster import pack
from dubito.errors import DubitoError
from dubito.quantify import stored_rows
from dubito.quantify.nuclei import NOT_MEASURED, NUCLEUS, Verdict, centroids
from dubito.quantify.scored_slide import joined
from dubito.scoring.counting_order import waiting_fields
from dubito.study.cases.detections import packed, unpacked
from dubito.study.cases.signed_results import Decision, Signature
from dubito.study.db.schema import corrections, counts, results
from tests.support.ki67 import census_of, correct


@pytest.fixture
def worked(counted):
    shown = census_of(counted, 1).scored_slide.nuclei()
    correct(counted, 1, centroids(shown[:2]), Verdict.POSITIVE)
    scored = census_of(counted, 1).scored_slide
    counted.results.sign(1, scored, Signature(Decision.ACCEPTED, "signer"), ())
    return counted


def readers(study):
    return (
        lambda: study.detections.fields(study.slides.get(1))[0].found.nuclei,
        lambda: study.corrections.of(1)[0].peers,
        lambda: study.results.scored_slide(study.results.of(1)[0]).nuclei(),
    )


def as_first_released(study):
    with study.database.writing() as connection:
        for column in (counts.c.content, corrections.c.nuclei, results.c.content):
            for key, content in connection.execute(select(column.table.c.id, column)).all():
                arrays = unpacked(content)
                kept = [name for name in arrays["nuclei"].dtype.names if name not in NOT_MEASURED]
                arrays["nuclei"] = repack_fields(arrays["nuclei"][kept])
                del arrays["rows_version"]
                older = pack(arrays["nuclei"]) if column.table is corrections else packed(arrays)
                theirs = update(column.table).where(column.table.c.id == key)
                connection.execute(theirs.values({column: older}))


def test_rows_of_the_first_release_keep_their_values_and_lack_the_rest(worked):
    before = [read() for read in readers(worked)]
    as_first_released(worked)
    for read, written in zip(readers(worked), before, strict=True):
        rows = read()
        assert rows.dtype == written.dtype and len(rows)
        for name in rows.dtype.names:
            np.testing.assert_array_equal(rows[name], NOT_MEASURED.get(name, written[name]))


def test_rows_of_a_newer_release_are_refused(worked, monkeypatch):
    monkeypatch.setattr(stored_rows, "ROWS_VERSION", stored_rows.ROWS_VERSION - 1)
    for read in readers(worked):
        with pytest.raises(DubitoError, match="newer release"):
            read()


def test_rows_with_other_columns_are_never_joined():
    with pytest.raises(TypeError):
        joined([np.zeros(NUCLEUS.itemsize, [("x", "u1")])], NUCLEUS)


def test_a_slide_whose_count_lacks_its_membranes_is_counted_again(counted):
    counted.slides.assign(1, "", "HER2")
    slide = counted.slides.get(1)
    fields = counted.detections.fields(slide)
    assert not any(field.found for field in fields) and set(counted.detections.stamps()) == {2, 3}
    assert waiting_fields(counted, slide) == [field.item_id for field in fields]
    assert not counted.detections.counted_for(fields[0].item_id)
    counted.slides.assign(1, "", "ER")
    assert counted.detections.counted_for(fields[0].item_id) == {1}
