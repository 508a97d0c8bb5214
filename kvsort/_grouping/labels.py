"""*Labels*: small numbers that rise with the groups' keys. Some numbers may belong to no group."""

import numpy as np

from kvsort._encoding.packing import code_range, pack_column
from kvsort._encoding.rules import KeyArrays
from kvsort._grouping.distinct import labelled
from kvsort._grouping.tally import suits_tally
from kvsort._jit.declare import kernel
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.span import Bytes, Span, Span64
from kvsort._jit.thread_counts import threads_for


def labels_of(arrays: KeyArrays, threads: int) -> tuple[np.ndarray, int]:
    """Each row's label, and a number above them all. Codes of a small range serve as they are."""
    size, ranges, total_bits = arrays[0][0].size, [], 0
    useful = threads_for(size, threads)
    for keys, order in arrays if size else ():
        ranges.append(code_range(keys, order, useful))
        total_bits += ranges[-1][1]
        if not suits_tally(size, total_bits):
            break
    if not suits_tally(size, total_bits):
        labels, distinct = labelled(arrays, threads)
        return labels, distinct.counts.size
    labels, used = np.empty(size, np.uint32), 0
    for (keys, order), (low, bits) in zip(arrays, ranges, strict=True):
        pack_column.in_parallel(useful, size, keys, order, low, bits, used, labels)
        used += bits
    return labels, 1 << total_bits


@kernel
def _find_firsts(labels: Span, nulls: Bytes, missing: int, firsts: Span64) -> None:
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
    firsts = np.full(bound, -1, np.int64)
    _find_firsts(labels, nulls, count, firsts)
    return firsts[firsts >= 0]
