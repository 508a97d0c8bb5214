import pytest

from kvsort._host import threads as _threads


@pytest.fixture(params=[1, 2, 3, 8])
def threads(request, monkeypatch):
    """That many threads really run, however few CPUs there are."""
    monkeypatch.setattr(_threads, "usable_cpus", lambda: 8)
    return request.param
