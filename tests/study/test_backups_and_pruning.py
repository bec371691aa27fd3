from datetime import UTC, datetime, timedelta
from threading import Thread

import numpy as np
import pytest

from dubito.errors import DamagedStudyError, DubitoError, StudyInUseError
from dubito.study.caches.features import FeatureCache
from dubito.study.cases.signed_results import Decision, Signature
from dubito.study.checkpoints import versions
from dubito.study.db import backups
from dubito.study.records import RoundMetrics
from dubito.study.study import Study
from dubito.study.vocabulary import Outcome
from tests.support.ki67 import census_of
from tests.support.synthetic import label


def add_version(study):
    first = study.versions.first()
    return study.versions.add(
        study.versions.weights(1), first.config, Outcome.PROMOTED, RoundMetrics(0, 0), (), 0
    )


@pytest.mark.parametrize(
    "damage", [b"", b"not a database" * 99, None], ids=["empty", "text", "gone"]
)
def test_a_backup_brings_a_damaged_study_back(study, damage):
    label(study, 1)
    study.backups.make()
    study.close()
    path = study.folder / "study.db"
    path.unlink() if damage is None else path.write_bytes(damage)
    with pytest.raises(DamagedStudyError, match="Restore a backup"):
        Study(study.folder)
    backups.restore(study.folder, backups.backups_in(study.folder)[0])
    with Study(study.folder) as restored:
        assert restored.items.counts().labelled == 1


def test_restoring_can_itself_be_undone(trained):
    trained.backups.make()
    label(trained, 4)
    add_version(trained)
    with pytest.raises(StudyInUseError):
        backups.restore(trained.folder, backups.backups_in(trained.folder)[0])
    trained.close()
    seen = []
    for is_replaced in (False, True):
        found = backups.backups_in(trained.folder)
        backups.restore(trained.folder, next(b for b in found if b.is_replaced == is_replaced))
        with Study(trained.folder) as study:
            seen.append((study.items.counts().labelled, add_version(study).id))
    assert seen == [(6, 3), (7, 4)]


def test_a_backup_made_during_work_is_whole(study):
    rng = np.random.default_rng(0)
    for _ in range(30):
        label(study, 1, rng.integers(0, 2, (900, 900), np.int16))
    copying = Thread(target=study.backups.make)
    copying.start()
    while copying.is_alive():
        label(study, 2)
    assert "labelled" in backups.backups_in(study.folder)[0].contents()


def test_backups_roll(study):
    (study.folder / "backups").mkdir()
    now = datetime.now(UTC)
    for hours in range(1, 400, 3):
        (study.folder / "backups" / f"{now - timedelta(hours=hours):%Y%m%d-%H%M%S-%f}.db").touch()
    study.backups.make_if_due()
    study.backups.make_if_due()
    ages = [
        (now - backup.made_at) / timedelta(hours=1) for backup in backups.backups_in(study.folder)
    ]
    assert (
        np.round(ages[:4]).tolist() == [0, 1, 4, 7] and len(ages) <= 10 and 120 <= ages[-1] <= 168
    )


def test_each_visit_that_changes_the_study_leaves_a_backup(study):
    study.close()
    for item_id in range(1, 7):
        with Study(study.folder) as visited:
            label(visited, item_id)
    assert [b.contents() for b in backups.backups_in(study.folder)] == ["6 labelled", "1 labelled"]


def test_the_model_of_a_replaced_database_is_kept(trained, monkeypatch):
    monkeypatch.setattr(versions, "MAX_OLD", 1)
    trained.backups.make()
    later = add_version(trained)
    trained.close()
    backups.restore(trained.folder, backups.backups_in(trained.folder)[0])
    with Study(trained.folder) as study:
        first, *_ = (add_version(study) for _ in range(4))
        assert study.versions.is_kept(later.id) and not study.versions.is_kept(first.id)


def test_old_model_files_go_unless_something_cites_them(counted, monkeypatch):
    monkeypatch.setattr(versions, "MAX_OLD", 2)
    counted.detections.begin_afresh(1, add_version(counted).id)
    counted.results.sign(
        1, census_of(counted, 1).scored_slide, Signature(Decision.NOT_ASSESSABLE, "s", "why"), ()
    )
    add_version(counted)
    counted.backups.make()
    for _ in range(6):
        add_version(counted)
    assert [v.id for v in counted.versions.all() if counted.versions.is_kept(v.id)] == [
        1,
        2,
        3,
        7,
        8,
        9,
    ]


def test_one_wrong_bit_in_a_model_file_is_noticed(trained):
    path = next((trained.folder / "models").iterdir())
    content = bytearray(path.read_bytes())
    content[-9] ^= 1
    path.write_bytes(content)
    with pytest.raises(DubitoError, match="damaged"):
        trained.versions.weights(1)


def test_a_full_cache_keeps_the_features_in_use_while_the_disk_has_room(tmp_path, monkeypatch):
    def put(prefix, numbers):
        for number in numbers:
            cache.put({f"{prefix}{number}": np.ones(2000)}, in_use=prefix)

    cache = FeatureCache(tmp_path, limit_bytes=100_000)
    keys = [f"{prefix}{number}" for prefix in "abc" for number in range(50)]
    monkeypatch.setattr("dubito.study.caches.features.SPARE_BYTES", 0)
    put("a", range(3))
    put("c", range(3))
    assert len(cache.known(keys)) == 6
    put("b", range(40))
    assert cache.get(keys).keys() == {f"b{number}" for number in range(40)}
    monkeypatch.setattr("dubito.study.caches.features.SPARE_BYTES", float("inf"))
    put("b", range(40, 50))
    assert cache.known(keys) == {f"b{number}" for number in range(40)}
