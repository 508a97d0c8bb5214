import pytest

from kvsort._host import threads as _threads
from kvsort._sort import strategies


@pytest.fixture(params=[1, 2, 3, 8])
def threads(request, monkeypatch):
    """That many threads really run, however few CPUs there are."""
    monkeypatch.setattr(_threads, "usable_cpus", lambda: 8)
    return request.param


@pytest.fixture
def no_chunks(monkeypatch):
    """Rows of middling length get the sample sort, as those of millions of keys do."""
    monkeypatch.setattr(strategies, "MAX_CHUNKED_LENGTH", 0)
    monkeypatch.setattr(strategies, "MAX_CHUNKED_BYTES_WITH_INDICES", 0)
