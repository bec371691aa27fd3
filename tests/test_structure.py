"""Rules of the code's layout that import-linter cannot state."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]


def trees(*folders):
    files = (file for folder in folders for file in (ROOT / folder).rglob("*.py"))
    return {file: ast.parse(file.read_bytes()) for file in files}


def test_no_module_imports_itself_by_any_way_round():
    graph = grimp.build_graph("dubito", "dubito_app", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules)


def test_no_public_class_name_is_defined_twice():
    names = Counter(
        node.name
        for tree in trees("core", "app").values()
        for node in tree.body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_the_window_and_the_commands_never_reach_through_a_session_to_the_store():
    reaching = [
        f"{file.name}:{node.lineno}"
        for file, tree in trees("app").items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and node.attr == "study"
    ]
    assert reaching == []
