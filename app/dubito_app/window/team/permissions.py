"""Which actions a window leaves out, by where it runs and by its member's role.

This only spares people a refusal. The server enforces the roles.
"""

from dubito.service.session import Session
from dubito.study.vocabulary import TeamRole

_ONLY_IN_A_TEAM = {"approve", "send_back", "reply", "dismiss"}
_NOT_IN_A_TEAM = {"rater"}
_ONLY_AT_WORKSTATION = {
    *("add_folder", "add_files", "add_doubtful", "patients", "import_folder", "import_files"),
    *("export", "pack", "captions", "restore", "scale", "channel", "remove", "relink"),
    *("classes", "gallery", "agreement", "compare", "costs", "network", "save_model"),
    *("trust", "guarantee", "suspects", "card", "report", "present", "tour"),
    *("import_regions", "cores", "read_names", "slide_patient", "as_her2", "protocols"),
    *("case_report", "overview"),
}
_NEEDING = {
    TeamRole.REVIEWER: {"approve", "send_back", "checks", "labelling", "scoring"},
    TeamRole.OWNER: {"pause", "train", "versions", "edit_guidelines", "example"},
}


def withheld_actions(session: Session) -> set[str]:
    if session.member is None:
        return set(_ONLY_IN_A_TEAM)
    by_role = (names for role, names in _NEEDING.items() if not session.may(role))
    return _NOT_IN_A_TEAM.union(*by_role, _ONLY_AT_WORKSTATION if session.is_remote else ())
