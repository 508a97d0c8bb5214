"""`help()` is enough: each public thing describes its parameters and has an example."""

import importlib
import inspect
import re

import pytest

import registries


def public_things(module):
    for name in module.__all__:
        thing = getattr(module, name)
        yield thing
        for member in dir(thing) if inspect.isclass(thing) else ():
            found = getattr(thing, member, None)
            function = found.fget if isinstance(found, property) else found
            is_ours = str(getattr(function, "__module__", "")).startswith("registries")
            if inspect.isroutine(function) and is_ours and not member.startswith("_"):
                yield function


@pytest.mark.parametrize("name", ["registries", "registries.onnx", "registries.torch"])
def test_docstrings_are_whole(name):
    if name.endswith("torch"):
        pytest.importorskip("torchao")
    for thing in public_things(importlib.import_module(name)):
        text = inspect.getdoc(thing)
        assert ">>>" in text, thing
        section = text.partition("Parameters\n----------\n")[2].partition("Examples\n")[0]
        described = re.findall(r"\w+", " ".join(re.findall(r"^[^\s:][^:\n]*", section, re.M)))
        if thing is not registries.Outcome:  # Nobody calls an enumeration.
            assert set(described) == set(inspect.signature(thing).parameters) - {"self"}, thing
