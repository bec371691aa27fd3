"""Every unit gets one answer, whatever becomes of the workers."""

import os
import signal
from types import SimpleNamespace

import psutil
import pytest

from dubito.cluster import choice, dask_backend, hardware, work
from dubito.cluster.choice import chosen_cluster
from dubito.cluster.local import worker_count
from dubito.cluster.work import Failure, ShardResult
from dubito.cluster.workers import ENDS_ITS_WORKER, Workers, workers_for
from dubito.errors import DubitoError
from tests.support.cluster import Named, NamingWork, all_answers

NAMES = [f"plain{k}" for k in range(200)]


class Scripted:
    """Workers that answer last in, first out. `fate` gives a shard's answers, or None."""

    def __init__(self, fate):
        self.fate, self.waiting, self.sizes = fate, [], []

    def room(self):
        return 4

    def submit(self, shard):
        self.waiting.append(shard)
        self.sizes.append(len(shard.units))

    def finished(self):
        shard = self.waiting.pop()
        answers = self.fate([unit.path.name for unit in shard.units])
        return [(shard, answers and ShardResult(answers, 0.01 * len(answers)))]


def test_a_local_cluster_is_private_and_outlives_a_crash_and_a_hang(tmp_path):
    before = dict(os.environ)
    with workers_for(NamingWork(), chosen_cluster("local", workers=1, timeout=1)) as workers:
        found = all_answers(workers, tmp_path, [*NAMES[:9], "crashes", "hangs", *NAMES[9:40]])
        listening = [
            connection.laddr.ip
            for process in (psutil.Process(), *psutil.Process().children(recursive=True))
            for connection in process.net_connections()
            if connection.status == psutil.CONN_LISTEN
        ]
        client = workers._backend._client
        assert set(client.run(signal.getsignal, signal.SIGINT).values()) == {signal.SIG_IGN}
        assert client.scheduler.address.startswith("tls://127.0.0.1:")
        assert not client.cluster.scheduler.http_application.applications
    assert set(listening) == {"127.0.0.1"} and dict(os.environ) == before
    assert all(name == answer[0] for name, answer in found.items())
    assert (tmp_path / "crashes").exists() and (tmp_path / "hangs").exists()
    assert os.getpid() not in {pid for _, pid in found.values()}


def test_the_loss_of_every_worker_is_told_once_unless_one_is_soon_back(monkeypatch):
    monkeypatch.setattr(dask_backend, "_COUNT_EVERY_SECONDS", 0)
    counts, told = [*[0] * 9, 1, 0, 1, *[0] * 9], []
    client = SimpleNamespace(nthreads=lambda: range(counts.pop(0)))
    backend = dask_backend.DaskBackend(client, "", told.append)
    while counts:
        backend.room()
    assert len(told) == 2 and "no workers yet" in told[0] and "lost all" in told[1]


def test_ctrl_c_says_how_to_continue(dubito, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "dubito.service.prediction.predict", lambda *_: signal.default_int_handler(2, None)
    )
    said = dubito("predict", "starter", tmp_path, "--out", tmp_path / "o", status=130)
    assert "same command again" in said.err


def test_a_file_that_always_ends_its_worker_takes_no_other_along(tmp_path):
    tries = []

    def fate(names):
        return tries.append(len(names)) if "plain90" in names else names

    found = all_answers(Workers(Scripted(fate)), tmp_path, NAMES)
    assert found.pop("plain90") == Failure(ENDS_ITS_WORKER)
    assert tries[0] > 1 and tries[1:] == [1, 1] and list(found) == list(found.values())


def test_workers_that_never_finish_anything_end_the_run(tmp_path):
    with pytest.raises(DubitoError, match="keep being lost"):
        all_answers(Workers(Scripted(lambda names: None)), tmp_path, NAMES)


def test_shards_grow_to_their_time_and_shrink_at_the_end(tmp_path):
    names = [f"plain{k}" for k in range(5000)]
    all_answers(Workers(backend := Scripted(list)), tmp_path, names)
    assert backend.sizes[0] == backend.sizes[-1] == 1 and max(backend.sizes) in (199, 200)
    assert len(backend.sizes) < 60


def test_the_rest_of_a_slow_shard_is_handed_out_again(tmp_path, monkeypatch):
    monkeypatch.setattr(work, "_MAX_SHARD_SECONDS", -1)
    assert len(work.ShardRunner(NamingWork()).run([Named(tmp_path)] * 3).answers) == 1
    with workers_for(NamingWork(), None) as workers:
        assert all(k == v[0] for k, v in all_answers(workers, tmp_path, NAMES).items())


def test_an_odd_file_is_left_out_but_a_worker_that_always_fails_ends_the_run(tmp_path):
    with workers_for(NamingWork(), None) as workers:
        found = all_answers(workers, tmp_path, [*NAMES[:50], "odd", *NAMES[50:]])
        assert [name for name in found if isinstance(found[name], Failure)] == ["odd"]
        with pytest.raises(DubitoError, match="in a row"):
            all_answers(workers, tmp_path, [f"odd{k}" for k in range(40)])


def test_a_file_that_only_the_worker_cannot_see_is_not_called_missing(tmp_path):
    unseen = Workers(Scripted(lambda names: [Failure("Not there.", True)] * len(names)))
    assert all_answers(unseen, tmp_path, ["gone"])["gone"].reason == "Not there."
    (tmp_path / "here").touch()
    with pytest.raises(DubitoError, match="same path"):
        all_answers(unseen, tmp_path, ["here"])


def test_workers_spread_over_the_cards_and_a_new_one_takes_a_lost_one_s_place(
    tmp_path, monkeypatch
):
    taken = [hardware.free_number(tmp_path) for _ in range(9)]
    choices = [hardware.device_choice(number, cards=2) for number, _ in taken]
    assert choices == [*["cuda:0", "cuda:1"] * 4, "cpu"]
    taken[1][1].release()
    assert hardware.free_number(tmp_path)[0] == 1
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,0")
    assert hardware.free_number(tmp_path)[0] == 0


def test_a_local_cluster_has_a_worker_for_each_core_that_memory_allows():
    assert [worker_count(8, gb * 10**9) for gb in (0, 5, 64)] == [1, 3, 8]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--workers", "2"], "only for the cluster “local”"),
        (["--timeout", "5"], "name one too"),
        (["--cluster", "local", "--workers", "0"], "at least one"),
        (["--cluster", "local", "--workers", "9999"], "at most"),
        (["--cluster", "local", "--timeout", "nan"], "number of seconds"),
        (["--cluster", "locl"], "is no cluster"),
    ],
)
def test_a_wrong_choice_is_refused_and_leaves_nothing(dubito, tmp_path, options, words):
    (image := tmp_path / "a.png").touch()
    assert (
        words
        in dubito("predict", "starter", image, "--out", tmp_path / "o", *options, status=1).err
    )
    assert not (tmp_path / "o").exists()


def test_an_address_with_no_scheduler_is_named(monkeypatch):
    class Unanswered:
        def __init__(self, *_, **__):
            raise OSError("Timed out")

    monkeypatch.setattr(dask_backend, "Client", Unanswered)
    cluster = chosen_cluster("tcp://nowhere.invalid:1")
    with pytest.raises(DubitoError, match="reached at “tcp"), workers_for(NamingWork(), cluster):
        pass


def test_without_dask_the_message_says_what_to_install(dubito, tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "find_spec", lambda name: None)
    assert ".[cluster]" in dubito("cases", tmp_path, "--cluster", "local", status=1).err
