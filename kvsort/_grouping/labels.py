"""*Labels*: small numbers that rise with the groups' keys. Some numbers may belong to no group."""

import numpy as np

from kvsort._encoding.packing import pack_columns
from kvsort._encoding.rules import KeyArrays
from kvsort._grouping.distinct import labelled
from kvsort._grouping.tally import suits_tally
from kvsort._jit.declare import kernel
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.loads_and_stores import store
from kvsort._jit.dialect.simd import LANES
from kvsort._jit.dialect.span import Bytes, Span, Span64
from kvsort._jit.thread_counts import threads_for

# So many labels cost less to go through, however few of them occur, than a sort of the rows does.
FEW_BITS = 8


def labels_of(arrays: KeyArrays, threads: int) -> tuple[np.ndarray, int]:
    """Each row's label, and a number above them all. Codes of a small range serve as they are."""
    if size := arrays[0][0].size:
        labels, room = np.empty(size, np.uint32), min(max(size.bit_length(), FEW_BITS), 32)
        end, bits = pack_columns(arrays, 0, room, labels, threads_for(size, threads))
        if end == len(arrays) and (bits <= FEW_BITS or suits_tally(size, bits)):
            return labels, 1 << bits
        del labels
    labels, distinct = labelled(arrays, threads)
    return labels, distinct.counts.size


@kernel
def _find_firsts(labels: Span, nulls: Bytes, missing: int, firsts: Span64) -> None:
    for label in range(0, firsts.size, LANES):
        store(firsts, label, -1)
    for i in range(labels.size):
        label = labels[i]
        if label >= 0 and label < firsts.size and firsts[label] < 0:
            if is_present(nulls) and nulls[i]:
                continue
            firsts[label], missing = i, missing - 1
            if not missing:
                return


def first_positions(labels: np.ndarray, nulls: np.ndarray, bound: int, count: int) -> np.ndarray:
    """Where each label that occurs first does, in the order of the labels, which are below `bound`.

    The search ends once it has found `count`, which for evenly drawn labels is early.
    """
    firsts = np.empty(bound, np.int64)
    _find_firsts(labels, nulls, count, firsts)
    return firsts[firsts >= 0]
