"""Highway's vqsort, from the folder that `make vqsort` fills, and stable sorts built on it.

It is unstable and in place. So its argsort sorts int64 words, a key's leading bits above its
position, and then mends the ties. The keys here hold no NaN and no -0.0, so neither is looked for.
"""

import ctypes
import os
from pathlib import Path

import numba
import numpy as np

from kvsort._jit.target import REGISTER_LANES

FOLDER = Path(os.environ.get("VQSORT", ".benchmarks/vqsort")) / "lib"
INSTRUCTIONS = {16: "AVX-512", 8: "AVX2", 4: "128-bit vectors"}[REGISTER_LANES]
_HWY_AVX2 = 1 << 9  # Lower bits stand for better targets.
_MANGLED = {"float32": "f", "float64": "d", "int32": "i", "int64": "l"}


def _function(dtype):
    if REGISTER_LANES == 8:  # kvsort is limited to AVX2, by the CPU or by Numba's settings.
        core = ctypes.CDLL(str(FOLDER / "libhwy.so"))
        core._ZN3hwy14DisableTargetsEl(ctypes.c_int64(_HWY_AVX2 - 1))
    library = ctypes.CDLL(str(FOLDER / "libhwy_contrib.so"))
    function = library[f"_ZN3hwy6VQSortEP{_MANGLED[dtype]}mNS_13SortAscendingE"]
    function.argtypes, function.restype = (ctypes.c_void_p, ctypes.c_size_t), None
    return function


def sorts(dtype):
    """`sort`, `argsort` and `sort_by_key` along the last axis of contiguous 2-D arrays."""
    sort_keys, sort_words = _function(dtype), _function("int64")
    width = 8 * np.dtype(dtype).itemsize
    magnitude = (1 << (width - 1)) - 1 if dtype.startswith("float") else 0

    @numba.njit
    def sort_rows(keys, result):
        for row in range(keys.shape[0]):
            given, target = keys[row], result[row]
            for i in range(given.size):
                target[i] = given[i]
            sort_keys(target.ctypes.data, target.size)

    @numba.njit(inline="always")
    def signed(bits):
        return np.int64(bits) ^ ((np.int64(bits) >> 63) & magnitude)

    @numba.njit(inline="always")
    def sort_row(bits, words):
        mask = 1
        while mask < bits.size - 1:
            mask = 2 * mask + 1
        for i in range(bits.size):
            words[i] = (signed(bits[i]) << (64 - width)) & ~mask | i
        sort_words(words.ctypes.data, words.size)
        ties = 0
        for i in range(bits.size - 1 if width == 64 else 0):
            ties += np.uint64(words[i] ^ words[i + 1]) <= np.uint64(mask)
        for i in range(1, bits.size if ties else 0):
            word, at = words[i], i
            while at and not (word ^ words[at - 1]) & ~mask:
                if signed(bits[words[at - 1] & mask]) <= signed(bits[word & mask]):
                    break
                words[at], words[at - 1], at = words[at - 1], word, at - 1
        return mask

    @numba.njit
    def argsort_rows(bits, positions):
        for row in range(bits.shape[0]):
            words = positions[row]
            mask = sort_row(bits[row], words)
            for i in range(words.size):
                words[i] &= mask

    @numba.njit
    def sort_pairs(bits, values, words, sorted_bits, moved):
        for row in range(bits.shape[0]):
            given, items, new_keys, new_items = bits[row], values[row], sorted_bits[row], moved[row]
            mask = sort_row(given, words)
            for i in range(words.size):
                position = np.uint64(words[i] & mask)
                new_keys[i] = signed(words[i] >> 32) if width == 32 else given[position]
                new_items[i] = items[position]

    integers = np.dtype(f"int{width}")

    def sort(keys):
        result = np.empty(keys.shape, keys.dtype)
        sort_rows(keys, result)
        return result

    def argsort(keys):
        positions = np.empty(keys.shape, np.int64)
        argsort_rows(keys.view(integers), positions)
        return positions

    def sort_by_key(keys, values):
        results = np.empty(keys.shape, keys.dtype), np.empty(values.shape, values.dtype)
        words = np.empty(keys.shape[1], np.int64)
        sort_pairs(keys.view(integers), values, words, results[0].view(integers), results[1])
        return results

    return {"sort": sort, "argsort": argsort, "sort_by_key": sort_by_key}
