"""Every example in the manual and in the docstrings is run."""

import doctest
import importlib
import importlib.util
import pkgutil
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "pycon")], ids=lambda p: p.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    has_torch = importlib.util.find_spec("torch")
    text = "\n".join(block for block in blocks(page, "pycon") if has_torch or "torch" not in block)
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(examples).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_escapes_and_no_link_is_broken(page):
    assert not blocks(page, "python"), "write examples as pycon blocks, which are run"
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("package", ["kvsort", "registries", "mangling"])
def test_docstrings(package):
    names = [m.name for m in pkgutil.iter_modules([str(ROOT / package)]) if m.name != "__main__"]
    for name in [package, *(f"{package}.{name}" for name in names)]:
        module = importlib.import_module(name)
        assert doctest.testmod(module, optionflags=FLAGS).failed == 0
