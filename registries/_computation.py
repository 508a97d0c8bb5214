"""Work that one thread does while others wait, with waits that could never end refused."""

import threading

from ._guarded import Guarded


class Computation:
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

    def wait(self) -> None:
        """Block until it is finished. Raise RuntimeError if it is waiting for this thread."""
        try:
            _WAITS.add(self)
            with self._gate:
                pass
        finally:
            _WAITS.remove()


class _Waits(Guarded):
    """What each thread waits for. There is one for all maps, as a cycle can span several."""

    def __init__(self) -> None:
        super().__init__()
        self._awaited_by: dict[int, Computation] = {}

    def add(self, computation: Computation) -> None:
        thread = threading.get_ident()
        with self._lock:
            link: Computation | None = computation
            while link is not None and not link.finished:
                if link.thread == thread:
                    raise RuntimeError(
                        "function asked get_or_compute for its own key, directly or through "
                        "other keys, and would wait for itself forever"
                    )
                link = self._awaited_by.get(link.thread)
            self._awaited_by[thread] = computation

    def remove(self) -> None:
        with self._lock:
            self._awaited_by.pop(threading.get_ident(), None)

    def _recover_from_fork(self, interrupted: bool) -> None:
        self._awaited_by.clear()


_WAITS = _Waits()
