"""One thread computes a key while the others wait. A wait that would deadlock is refused."""

import contextlib
import threading
from collections.abc import Hashable, Iterator

from .._guarded import Guarded


class SingleFlight(Guarded):
    """Lets one thread at a time compute each key, without holding up other keys."""

    def __init__(self) -> None:
        super().__init__()
        self._running: dict[Hashable, _Computation] = {}

    @contextlib.contextmanager
    def claim(self, key: Hashable) -> Iterator[bool]:
        """Wait for the key and yield True, or yield False if its holder waits for this thread."""
        ours = _Computation()
        try:
            while True:
                with self._lock:
                    running = self._running.setdefault(key, ours)
                if running is ours or not running.wait():
                    break
            yield running is ours
        finally:
            with self._lock:
                if self._running.get(key) is ours:
                    del self._running[key]
            ours.finish()

    def _recover_from_fork(self, interrupted: bool) -> None:
        self._running = {}  # The threads that would have finished them are gone.


class _Computation:
    """Begun by the thread that creates it, which must call `finish` whatever happens."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()
        self.finished = False
        # Not an Event: a fork could catch a waiter holding the lock inside one.
        self._gate = threading.Lock()
        self._gate.acquire()

    def finish(self) -> None:
        self.finished = True
        self._gate.release()

    def wait(self) -> bool:
        """Block until it is finished, or return False at once if it is waiting for this thread."""
        try:
            if not _WAITS.add(self):
                return False
            with self._gate:
                return True
        finally:
            _WAITS.remove()


class _Waits(Guarded):
    """What each thread waits for. There is one for all maps, as a cycle can span several."""

    def __init__(self) -> None:
        super().__init__()
        self._awaited_by: dict[int, _Computation] = {}

    def add(self, computation: _Computation) -> bool:
        thread = threading.get_ident()
        with self._lock:
            link: _Computation | None = computation
            while link is not None and not link.finished:
                if link.thread == thread:
                    return False
                link = self._awaited_by.get(link.thread)
            self._awaited_by[thread] = computation
            return True

    def remove(self) -> None:
        with self._lock:
            self._awaited_by.pop(threading.get_ident(), None)

    def _recover_from_fork(self, interrupted: bool) -> None:
        self._awaited_by.clear()


_WAITS = _Waits()
