"""When the window offers to export."""

import shutil


def test_imported_predictions_can_be_exported_with_no_label_and_no_model(
    dubito, trained, opened, window, until, tmp_path
):
    picture = shutil.copy(trained.items.get(4).path, tmp_path)
    trained.close()
    dubito("predict", trained.folder, picture, "--out", tmp_path / "predicted")
    dubito("new", tmp_path / "s", "--classes", "blob")
    dubito("add", tmp_path / "s", picture)
    opened(tmp_path / "s")
    assert not window.commands["export"].isEnabled()
    window.close_study()
    dubito("import", tmp_path / "s", tmp_path / "predicted")
    workspace = opened(tmp_path / "s")
    until(window.commands["export"].isEnabled)
    assert workspace.counts.labelled == 0 and not workspace.loop_bridge.versions
    assert "1 prediction" in dubito("export", tmp_path / "s", "--out", tmp_path / "out").out
