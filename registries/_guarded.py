"""One lock per object, replaced in forked children."""

import os
import threading
import weakref


class Guarded:
    """Base of the objects whose state is read and written under `_lock`.

    A fork copies a held lock but not the thread that would release it, so the child gets new
    locks. Taking every lock before the fork instead would make each fork in the program wait.
    """

    def __init__(self) -> None:
        # Reentrant, because the garbage collector can run a user's finalizer at any allocation.
        self._lock = threading.RLock()
        _LIVING[id(self)] = self

    def _recover_from_fork(self, interrupted: bool) -> None:
        """Tidy up in a new child. `interrupted` says that a thread, now gone, held the lock."""


# By id, because a mapping is not hashable.
_LIVING: weakref.WeakValueDictionary[int, Guarded] = weakref.WeakValueDictionary()


def _replace_locks() -> None:
    for reference in _LIVING.valuerefs():
        guarded = reference()
        if guarded is not None:
            interrupted = not guarded._lock.acquire(blocking=False)
            guarded._lock = threading.RLock()
            guarded._recover_from_fork(interrupted)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_replace_locks)
