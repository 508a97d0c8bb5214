"""The shape of the package: its layers, its use of Numba, its types and its help."""

import ast
import graphlib
import importlib.util
import inspect
import pickle
import re
import subprocess
import sys
import tomllib

import pytest

import kvsort
from tests.test_kvsort.support import ROOT, run_script

# From the bottom. A module imports from its own layer, and from those below it.
LAYERS = [
    "_host",
    "_jit",
    "_encoding",
    "_sort",
    "_grouping",
    "_text",
    "_columns",
    "_containers",
    "_keys",
    "_njit",
    "_ops",
    "_files",
    "_frameworks",
    "_dask",
    "_api",
]
NUMBA_INTERNALS = re.compile(r"numba\.(?!extending$)|llvmlite\.binding")
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "kvsort").rglob("*.py")
}
FRAMEWORKS = [*filter(importlib.util.find_spec, ["jax", "torch"])]
FUNCTIONS = [
    each
    for module in (kvsort, kvsort.runtime, *(getattr(kvsort, name) for name in FRAMEWORKS))
    for name in module.__all__
    if inspect.isfunction(each := getattr(module, name))
]


def imports(module):
    """The modules named by import statements anywhere in the file, and by calls of `load`."""
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module}: the cache follows absolute imports only"
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in inner)
        elif isinstance(node, ast.Call) and getattr(node.func, "id", None) == "load":
            yield from (given.value for given in node.args[:1] if isinstance(given, ast.Constant))


def layer(module):
    """The public modules and the command are above all the layers."""
    folder = [*module.split("."), ""][1]
    is_above = folder in ("_cli", "_build", "_xla", "__main__") or not folder.startswith("_")
    assert is_above or folder in LAYERS, module
    return LAYERS.index(folder) if folder in LAYERS else len(LAYERS)


def test_imports_go_one_way():
    graph = {module: {*imports(module)} & MODULES.keys() for module in MODULES}
    upward = [(a, b) for a, needs in graph.items() for b in needs if layer(b) > layer(a)]
    assert not upward
    graphlib.TopologicalSorter(graph).prepare()


def test_numbas_internals_stay_in_one_folder():
    users = {module for module in MODULES if any(map(NUMBA_INTERNALS.match, imports(module)))}
    assert {module.split(".")[1] for module in users} == {"_jit"}


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_help_describes_each_parameter_and_has_an_example(function):
    text = inspect.getdoc(function)
    described = ", ".join(re.findall(r"^([\w, ]+) : .*\n    \S", text, re.MULTILINE)).split(", ")
    assert described == list(inspect.signature(function).parameters)
    assert ">>> " in text


@pytest.mark.parametrize("name", [name for name in kvsort.__all__ if name != "runtime"])
def test_pickles_name_public_modules(name):
    assert b"kvsort._" not in pickle.dumps(getattr(kvsort, name))
    assert name in dir(kvsort)


@pytest.mark.parametrize("name", ["jax", "torch"])
def test_a_missing_framework_names_its_extra(name):
    assert run_script(f"""
        import sys
        sys.modules["{name}"] = None
        try:
            import kvsort.{name}
        except ImportError as error:
            print(error)
    """) == [f"kvsort.{name} needs {name}, from the {name} extra: pip install 'kvsort[{name}]'"]


def test_the_version_is_written_once():
    assert "version" not in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert sum(kvsort.__version__ in path.read_text("utf-8") for path in MODULES.values()) == 1


def test_results_have_the_types_that_the_example_asserts():
    command = [sys.executable, "-m", "mypy", "tests/typed_example.py"]
    checked = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert checked.returncode == 0, checked.stdout
