import pytest

from dubito.exchange.options import ExportFormat
from dubito.learning.tasks.registry import task_for
from dubito.service.create import create_study
from dubito.study.settings import Settings, TaskKind


@pytest.mark.parametrize("kind", TaskKind)
def test_each_task_can_be_made_and_run(tmp_path, kind):
    with create_study(tmp_path / "study", ["a", "b"], Settings(kind)) as study:
        assert ExportFormat(study.settings.spec.default_export)
        task = task_for(study)
        assert task.missing_labels([]) and task.reason_to_wait() is None
