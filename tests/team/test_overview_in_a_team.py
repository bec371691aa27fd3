import pytest

from dubito.editing.findings import PRESENT
from dubito.errors import NotAllowedError
from dubito.service.overview.editing import edit_selection
from dubito.service.overview.edits import SetFindings
from dubito.service.overview.reading import Onlooker, OverviewReader
from dubito.service.overview.sparing import Spared
from dubito.service.queues import Filter, items, label_queue
from dubito.study.team.leases import LeaseKind
from tests.support.team import OWNER, until


def test_the_owner_relabels_around_the_teams_work_and_laptops_follow(images):
    laptop, session = images.join("A"), images.session
    leased = label_queue(laptop, Filter())[0]
    assert items(laptop, [1])[0].label_words == "$green^$"
    images.study.leases.grant(session.member, [2], LeaseKind.SECOND)
    table = OverviewReader(session, Onlooker(rater=OWNER)).read()
    assert table.label[1].words == table.prediction[1].words == "Hidden"
    report = edit_selection(session, table, [0, 1, leased - 1], SetFindings({1: PRESENT}), OWNER)
    assert (report.changed_ids, report.spared) == ([1], {Spared.BLIND: 1, Spared.TEAM: 1})
    until(lambda: items(laptop, [1])[0].label_words == "<b>red</b>")
    with pytest.raises(NotAllowedError):
        OverviewReader(laptop, Onlooker(rater="A"))
