"""The shape of the package."""

import ast
import graphlib
from pathlib import Path

import mangling


def imports(path):
    """The modules named anywhere in the file, also inside functions or for type checkers only."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
            yield from (name.removeprefix("mangling.") for name in names)


def test_imports_go_one_way():
    graph = {path.stem: {*imports(path)} for path in Path(mangling.__file__).parent.glob("*.py")}
    assert {"_values", "_describe"} <= graph["_messages"]
    graphlib.TopologicalSorter(graph).prepare()
