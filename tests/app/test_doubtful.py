"""Adding the least sure images of a table, in the window."""

from PySide6.QtWidgets import QFileDialog, QInputDialog

from dubito.exchange.tables import write_table
from dubito.service import queues
from tests.support.synthetic import write_blobs


def test_review_opens_on_the_least_sure_that_was_added(empty_study, window, until, tmp_path):
    *paths, old = write_blobs(tmp_path, 5)
    empty_study.catalogue.add([old])
    rows = zip([path.name for path in paths], (0.9, 0.3, 0.8, 0.1), strict=True)
    write_table(tmp_path / "predictions.csv", ("file", "dhc"), rows)
    empty_study.close()
    window.open_study(empty_study.folder)
    window.commands["add_doubtful"].trigger()
    for chosen in (tmp_path / "predictions.csv", tmp_path / "images"):
        (dialog,) = [each for each in window.findChildren(QFileDialog) if each.isVisible()]
        dialog.selectedFiles = lambda chosen=chosen: [str(chosen)]
        dialog.done(QFileDialog.DialogCode.Accepted)
    (dialog := window.findChild(QInputDialog)).setIntValue(3)
    dialog.accept()
    workspace = window.workspace
    until(lambda: len(workspace.queues.review.model.ids) == 4 and workspace.editor.item)
    listed = queues.items(workspace.session, list(workspace.queues.review.model.ids))
    assert [item.path for item in listed] == [old, paths[3], paths[1], paths[2]]
    assert workspace.queues.current is workspace.queues.review
    until(lambda: not workspace.queues.review.is_loading)
    assert workspace.editor.item.path == paths[3]
