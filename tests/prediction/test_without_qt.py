import json
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.support.synthetic import write_blobs

_COMMANDS = """
import json, sys
for name in ("PySide6", "shiboken6", "qtpy", "pyqtgraph", "qtawesome", "superqt"):
    sys.modules[name] = None
import dubito
assert dubito.__all__ and not {"numpy", "torch", "sqlalchemy"} & set(sys.modules)
from dubito_app.cli.main import main
ends = []
for words in json.loads(sys.argv[1]):
    sys.argv = ["dubito", *words.split()]
    try:
        main()
    except SystemExit as end:
        ends.append(end.code)
print(ends)
"""


def test_only_the_window_needs_qt(tmp_path):
    write_blobs(tmp_path, 10)
    working = [
        "new s --preset nuclei",
        "add s images --split audit",
        "import s masks",
        "queue s",
        "evaluate s",
        "report s --out report.pdf",
        "export s --format masks --out exported",
        "save-model s --out m",
        "predict m.dubito-model images --out predicted",
        "doctor --json",
    ]
    refused = ["", "open s", "demo --screenshot a.png"]
    command = [sys.executable, "-c", _COMMANDS, json.dumps(working + refused)]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert ran.stdout.endswith(f"{[0] * len(working) + [1] * len(refused)}\n"), ran.stderr
    assert '"name": "Qt libraries",\n    "state": "note"' in ran.stdout
    assert ran.stderr.count('pip install ".[gui]"') == len(refused)


def test_qt_is_an_extra_that_the_bundle_and_the_tests_ask_for():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert not [name for name in project["dependencies"] if "qt" in name.lower() or "Side" in name]
    assert all("dubito[gui]" in project["optional-dependencies"][k] for k in ("bundle", "dev"))
