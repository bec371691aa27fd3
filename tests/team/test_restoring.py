import pytest

from dubito.study.db.backups import backups_in, restore
from dubito.study.study import Study
from dubito.study.vocabulary import TeamRole


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_restore_gives_nobody_back_their_access(empty_study, is_damaged):
    members, folder = empty_study.members, empty_study.folder
    gone, kept = (members.admit(name, TeamRole.REVIEWER) for name in ("A", "B"))
    tokens = [members.new_token(member) for member in (gone, kept)]
    empty_study.backups.make()
    members.revoke(gone)
    members.admit("B", TeamRole.ANNOTATOR)
    tokens.append(members.new_token(members.admit("C", TeamRole.OWNER)))
    empty_study.close()
    if is_damaged:
        (folder / "study.db").write_bytes(b"damaged" * 1000)

    restore(folder, backups_in(folder)[0])
    with Study(folder) as study:
        roles = [(found := study.members.with_token(token)) and found.role for token in tokens]
    assert roles == ([None] * 3 if is_damaged else [None, TeamRole.ANNOTATOR, TeamRole.OWNER])
