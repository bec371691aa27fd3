"""Finding labels that the model disputes, by models that never saw the label's patient."""

from dubito.errors import DubitoError, UnreadableFileError
from dubito.learning.task import each_prediction
from dubito.learning.tasks.registry import task_for
from dubito.steps import Progress, finish, unwatched
from dubito.study.labels.label_issues import LabelIssue
from dubito.study.study import Study
from dubito.study.vocabulary import UNREVIEWED

MIN_LABELS = 20


def rank_labels(study: Study, progress: Progress = unwatched) -> list[LabelIssue]:
    """Every person's label, the most suspect first. The models are thrown away."""
    task = task_for(study)
    labels = [label for label in study.labels.in_force() if label.origin not in UNREVIEWED]
    groups = list(dict.fromkeys(label.group_id for label in labels))
    folds, steps = task.cross_check.folds, task.cross_check.steps
    if len(labels) < MIN_LABELS or len(groups) < folds:
        raise DubitoError(
            f"Checking the labels takes at least {MIN_LABELS} of them, from {folds} patients or "
            f"images. There are {len(labels):,}, from {len(groups):,}."
        )
    fold_of = {group: k % folds for k, group in enumerate(groups)}
    found, total, done = [], folds * steps + len(labels), 0

    def advance(*_: int) -> bool:
        if not progress(done, total):
            raise DubitoError("Stopped. The list of labels that the model disputes is as it was.")
        return True

    for fold in range(folds):
        held_out = {k.item_id: k for k in labels if fold_of[k.group_id] == fold}
        others = [label for label in labels if label.item_id not in held_out]
        trainer = task.trainer(None, study.settings.seed + fold)
        if task.missing_labels(others) or not finish(trainer.set_labels(others, advance))[0]:
            continue
        for _ in range(steps):
            trainer.step()
            done += 1
            advance()
        model = finish(trainer.candidate())
        for item, prediction in filter(None, each_prediction(study, task, model, held_out)):
            done += 1
            advance()
            if not isinstance(prediction, UnreadableFileError):
                found.append(task.suspicion(prediction, held_out[item.id]))
    return sorted(found, key=lambda suspicion: -suspicion.strength)


def find_suspects(study: Study, progress: Progress = unwatched) -> int:
    """Put the labels that the model disputes in the Review queue. Returns how many."""
    if study.guarantee_attempts.is_checking:
        raise DubitoError("Finish the spot checks first, which the model’s opinion must not sway.")
    least = task_for(study).cross_check.least_suspicion
    found = [suspicion for suspicion in rank_labels(study, progress) if suspicion.strength >= least]
    study.label_issues.replace_all(found)
    return len(found)
