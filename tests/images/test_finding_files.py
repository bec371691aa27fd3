import os

from dubito.images.files import find_files


def test_a_folder_that_cannot_be_listed_is_not_passed_over_in_silence(tmp_path, monkeypatch):
    for name in ("locked", "open"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.png").touch()

    def scan(path, usual=os.scandir):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", str(path))
        return usual(path)

    monkeypatch.setattr(os, "scandir", scan)
    assert list(find_files([tmp_path])) == [tmp_path / "open" / "a.png", tmp_path / "locked"]
