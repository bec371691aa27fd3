import pytest

from tests.support.team import Team


@pytest.fixture
def masks(trained_folder, tmp_path):
    """A shared study of outlines, in which items 4-9 are open."""
    with Team(trained_folder, tmp_path / "laptops") as team:
        yield team


@pytest.fixture
def images(well_taught, tmp_path):
    """A shared study of three classes, in which items 71-180 are open."""
    with Team(well_taught("classify"), tmp_path / "laptops") as team:
        yield team
