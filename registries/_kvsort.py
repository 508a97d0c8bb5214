"""All that the registries take from kvsort, except what their kernels are written with."""

from kvsort._containers import as_array
from kvsort._host.drafts import drafted
from kvsort._host.loading import load
from kvsort._host.threads import run_tasks
from kvsort._keys.options import choice, flag, integer, thread_limit

__all__ = ["as_array", "choice", "drafted", "flag", "integer", "load", "run_tasks", "thread_limit"]
