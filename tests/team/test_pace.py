"""What keeps the model learning, and its versions coming, while a team works."""

from concurrent.futures import ThreadPoolExecutor

from dubito.learning.query_selection.queries import QUEUE_LENGTH, SPARE_FOR_EACH, choose_queries
from dubito.learning.schedule import RoundSchedule
from dubito.study.study import Study
from dubito.study.team.leases import LeaseKind
from dubito.study.vocabulary import TeamRole
from tests.support.team import until


def test_queries_are_chosen_in_larger_batches_for_a_team(well_taught):
    with Study(well_taught("classify")) as study:
        choose_queries(study)
        for name, item_id in zip("AB", study.queues.unleased(), strict=False):
            study.leases.grant(
                study.members.admit(name, TeamRole.ANNOTATOR), [item_id], LeaseKind.FIRST
            )
        choose_queries(study)
        waiting = study.queues.unleased()
        assert len(waiting) == QUEUE_LENGTH + 2 * SPARE_FOR_EACH
        study.leases.grant(study.members.named("A"), waiting[:1], LeaseKind.FIRST)
        choose_queries(study)
        assert study.queues.unleased() == waiting[1:]


def test_a_shared_study_has_shorter_rounds():
    schedule = RoundSchedule()
    assert [schedule.round_seconds(1000, is_shared) for is_shared in (False, True)] == [30, 10]
    assert schedule.round_seconds(0, is_shared=True) == schedule.round_seconds(0)


def test_the_loop_takes_its_turn_among_the_members_requests(empty_study):
    database, order = empty_study.database, []

    def read(name):
        if name != "loop":
            database.put_thread_in_background()
        with database.reading(background=name == "loop"):
            order.append(name)

    names = ["A", "loop", "B", "C"]
    with ThreadPoolExecutor(len(names)) as threads, database.writing():
        for count, name in enumerate(names, 1):
            threads.submit(read, name)
            until(lambda count=count: len(database._behind) == count)
    assert order == names
