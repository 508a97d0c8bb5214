"""`help()` describes every parameter and shows an example that works."""

import doctest
import inspect
import re

import pytest

import mangling


def documented(owner, names):
    for name in names:
        item = getattr(owner, name)
        if callable(item) and getattr(item, "__module__", None) == "mangling":
            yield item
            if inspect.isclass(item):
                yield from documented(item, [name for name in vars(item) if name[0] != "_"])


@pytest.mark.parametrize(
    "item", list(documented(mangling, mangling.__all__)), ids=lambda item: item.__qualname__
)
def test_docstring(item):
    text = inspect.getdoc(item)
    described = ", ".join(re.findall(r"^(\w[\w, ]*) : ", text, re.MULTILINE)).split(", ")
    if not isinstance(item, type(mangling.DataType)):  # An enum's signature is its metaclass's.
        assert set(inspect.signature(item).parameters) <= {"self", *described}
    examples = doctest.DocTestParser().get_doctest(text, {}, item.__qualname__, None, 0)
    result = doctest.DocTestRunner().run(examples)
    assert result.attempted
    assert not result.failed
