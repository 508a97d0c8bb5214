"""Every example in the manual and in the docstrings is run."""

import ast
import doctest
import importlib
import importlib.util
import re
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SOURCES = [
    path.relative_to(ROOT)
    for package in ("kvsort", "registries", "mangling")
    for path in sorted((ROOT / package).rglob("*.py"))
    if ">>>" in path.read_text("utf-8")
]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def failures(text, names, path):
    examples = doctest.DocTestParser().get_doctest(text, names, path.name, str(path), 0)
    return doctest.DocTestRunner(optionflags=FLAGS).run(examples).failed


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "pycon")], ids=lambda p: p.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    has_torch = importlib.util.find_spec("torch")
    text = "\n".join(block for block in blocks(page, "pycon") if has_torch or "torch" not in block)
    assert failures(text, {}, page) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_escapes_and_no_link_is_broken(page):
    assert not blocks(page, "python"), "write examples as pycon blocks, which are run"
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.as_posix())
def test_docstrings(path):
    name = ".".join(path.with_suffix("").parts).removesuffix(".__init__")
    try:
        module = importlib.import_module(name)
    except ImportError as error:
        if "extra" not in str(error):
            raise
        pytest.skip(str(error))
    # Each docstring by itself: `doctest` passes over what claims to be from a public module.
    for node in ast.walk(ast.parse((ROOT / path).read_text("utf-8"))):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            names = vars(importlib.import_module(path.parts[0])) | vars(module) | {"np": np}
            assert failures(ast.get_docstring(node) or "", names, path) == 0
