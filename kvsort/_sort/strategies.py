"""The choices among the ways to sort, to move payloads and to select, by shape and width.

Choices that follow from the keys' content are made where those are read: for presorted rows, for
each part of the sort in cache, and in grouping. Text, windows and compound keys have their own.
"""

from collections.abc import Sequence

import numpy as np

from kvsort._encoding.codes import decodes_exactly
from kvsort._encoding.nulls import Nullable
from kvsort._encoding.rules import KeyArray, KeyOrder
from kvsort._jit.declare import driver
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.thread_counts import MIN_JOBS_PER_THREAD
from kvsort._sort.cached.network import MAX_NETWORK_LENGTH
from kvsort._sort.cached.rows import MAX_CACHED_LENGTH
from kvsort._sort.cached.ties import MAX_PACKED_LENGTH
from kvsort._sort.lanes import MAX_LANE_LENGTH
from kvsort._sort.layout import Outputs, Rows, panels_in, places_wanted
from kvsort._sort.presorted import UNORDERED, are_sorted, trend

# Sorting, by the shape of the rows.

SEGMENTS, SINGLE_KEYS, ACROSS_LANES, PANELS, SHEETS, CACHED, ONE_BY_ONE = range(7)
# Sorting across lanes takes quadratic time, and passes the cost of two transposes at this length.
MAX_STRIDED_LANE_LENGTH = 12
assert MAX_STRIDED_LANE_LENGTH <= MAX_LANE_LENGTH  # A hard limit: lanes skip longer rows.
# From Python, looking for order in a row costs a microsecond, and using it about ten.
MIN_LENGTH_TO_EXAMINE = 1 << 13


@driver
def strategy_for(key_count: int, rows: Rows) -> int:
    length, stride = rows.length, rows.stride
    if is_present(rows.offsets):
        return SEGMENTS  # Each goes by its own length.
    if length == 1:
        return SINGLE_KEYS
    if stride > 1:
        # Eight short rows share each step, wherever they lie. Others are copied to be contiguous.
        return ACROSS_LANES if length <= MAX_STRIDED_LANE_LENGTH else PANELS
    if length <= MAX_PACKED_LENGTH:
        return SHEETS  # A key and its index fit one word, and neighbouring rows share each step.
    if length > MAX_CACHED_LENGTH or key_count == length >= MIN_LENGTH_TO_EXAMINE:
        return ONE_BY_ONE  # Each is merged if it is nearly sorted, and has threads of its own.
    return CACHED


# Sorting one row that has no order to use.

IN_CACHE, COUNTING, CHUNKS, SAMPLE_SORT = range(4)
# Each thread's counter for a code costs about as much as partitioning this many keys.
KEYS_PER_COUNTER = 2
# Chunks lose to a scatter once their levels of partitions cost as much. That is soon where indices
# go along, and sooner for 64-bit keys, which are fetched again from all over the row.
MAX_CHUNKED_LENGTH = 1 << 22
MAX_CHUNKED_BYTES_WITH_INDICES = 3 << 19
assert MAX_CHUNKED_LENGTH < 1 << 32  # A hard limit: chunks draw their sample by 32-bit positions.


@driver
def strategy_for_row(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> int:
    size, has_positions = keys.size, is_present(outputs.positions)
    # Positions scattered to 65,536 places miss the cache, but 16-bit keys alone need no scatter.
    has_few_codes = keys.itemsize == 1 or (keys.itemsize == 2 and not has_positions)
    if size <= MAX_CACHED_LENGTH and threads == 1:
        return IN_CACHE
    if has_few_codes and places_wanted(outputs) == size:
        decodes = not is_present(outputs.keys) or not order.nan_mask or decodes_exactly(keys, order)
        if size > KEYS_PER_COUNTER * (threads << 8 * keys.itemsize) and decodes:
            return COUNTING  # One pass, and the keys are made from their codes.
    are_words = keys.itemsize <= 4 and not has_positions
    longest = MAX_CHUNKED_BYTES_WITH_INDICES // max(keys.itemsize, 4)
    if size <= (MAX_CHUNKED_LENGTH if are_words else longest):
        return CHUNKS  # Vector partitions make the buckets, and each is then sorted in cache.
    return SAMPLE_SORT  # One scatter makes the buckets.


# Moving payloads.

# For each payload, its C-contiguous source and target, with an item of plain bytes for each key.
Payloads = Sequence[tuple[np.ndarray, np.ndarray]]
FETCHED, CARRIED, BATCHED, IN_PANELS, IN_SHEETS = range(5)
# Values of up to 8 bytes can follow their keys through the sample sort, in two passes that stream.
# Fetching them by position is one pass, and quicker while they fit in cache or are nearly in order.
MIN_LENGTH_TO_CARRY = 1 << 19
# Many rows are sorted in batches, so that their positions never leave the cache. A batch costs some
# microseconds under the GIL.
KEYS_IN_BATCH = 1 << 15


@driver
def movement_for(column: KeyArray, rows: Rows, payloads: Payloads, threads: int) -> int:
    keys, order = column
    strategy = strategy_for(keys.size, rows)
    if strategy == SHEETS and len(payloads) == 1:
        return IN_SHEETS  # The kernel fetches them itself, while the sheet is in cache.
    if strategy == SEGMENTS or keys.size <= KEYS_IN_BATCH:
        return FETCHED
    fit_registers = True
    for source, _ in payloads:
        fit_registers = fit_registers and source.nbytes // keys.size in (0, 1, 2, 4, 8)
    if keys.size == rows.length >= MIN_LENGTH_TO_CARRY:
        return CARRIED if fit_registers and trend(keys, order) == UNORDERED else FETCHED
    enough = MIN_JOBS_PER_THREAD * threads
    if fit_registers and strategy == PANELS:
        return IN_PANELS if panels_in(keys.size, rows.length) >= enough else FETCHED
    has_batches = keys.size >= enough * max(rows.length * rows.stride, KEYS_IN_BATCH)
    return BATCHED if has_batches else FETCHED


# Selecting: the first `k` keys, the keys at given places, and partitions around those.

BY_SORTING, BY_QUICKSELECT, BY_MINIMUM, BY_THRESHOLD, BY_BRACKETS, AS_THEY_ARE = range(6)
# With fewer keys than this for each one wanted, some of the groups that give the threshold are
# empty, every key passes it, and sorting the whole row is quicker.
MIN_KEYS_PER_WANTED = 16
# A shorter row takes no longer in one network than the two sorts that a threshold needs.
MIN_LENGTH_FOR_THRESHOLD = 128
# Longer rows are cut into pieces for a threshold, so that threads share them in bounded scratch.
MIN_PIECE_LENGTH = 1 << 18


@driver
def suits_threshold(length: int, k: int) -> bool:
    return length >= k * MIN_KEYS_PER_WANTED and length >= MIN_LENGTH_FOR_THRESHOLD


@driver
def top_k_strategy(row_count: int, length: int, k: int, threads: int) -> int:
    if k == 1 and (row_count >= threads or length < 2 * MIN_PIECE_LENGTH):
        return BY_MINIMUM
    if length <= MAX_LANE_LENGTH:
        return BY_SORTING
    return BY_THRESHOLD if suits_threshold(length, k) else BY_QUICKSELECT


# A longer row is worth threads of its own, and brackets that keep its scratch small.
MAX_QUICKSELECT_LENGTH = MAX_CACHED_LENGTH
# Segments this short on average cost less sorted eight at a time than each by a call of its own.
MAX_MEAN_SEGMENT_SORTED_WHOLE = 16
# One quantile needs up to three places. Each further one costs as much as sorting this many keys,
# until they no longer share one pass.
PLACES_OF_A_QUANTILE, KEYS_PER_PLACE, MAX_PLACES_IN_PASS = 3, 25_000, 16
# A sort copies the row. One longer than this is spared that for up to this many places, although
# the last of those take several times as long as the sort would.
MAX_LENGTH_TO_COPY, MAX_PLACES_SELECTED = 1 << 23, 256
# In a shorter row, quickselect's partitions take no longer than a sample and a pass. They also do
# where the stretch from the first wanted place to the last is over this part of the row.
MIN_LENGTH_TO_BRACKET, KEYS_PER_BRACKETED_PLACE = 1 << 14, 4


@driver
def selection_strategy(whole: Nullable, rows: Rows, places: int) -> int:
    """Under `BY_QUICKSELECT`, segments that are too long for it still go `BY_BRACKETS`."""
    (keys, nulls, order), has_segments = whole, is_present(rows.offsets)
    length = keys.size // (rows.offsets.size - 1) if has_segments else rows.length
    if length <= (MAX_MEAN_SEGMENT_SORTED_WHOLE if has_segments else MAX_NETWORK_LENGTH):
        return BY_SORTING
    if not has_segments and not is_present(nulls) and are_sorted(keys, order, length):
        return AS_THEY_ARE
    worthwhile = max(PLACES_OF_A_QUANTILE, min(length // KEYS_PER_PLACE, MAX_PLACES_IN_PASS))
    if places > (MAX_PLACES_SELECTED if length > MAX_LENGTH_TO_COPY else worthwhile):
        return BY_SORTING
    return BY_QUICKSELECT if has_segments or length <= MAX_QUICKSELECT_LENGTH else BY_BRACKETS


# A row this short is sorted in the time that a sample, a pass and a sliver take.
MAX_LENGTH_TO_SORT = 1 << 9
# Each weighted quantile takes passes of its own, so more than this are read off a sort.
MAX_WEIGHTED_SELECTED = 2


@driver
def suits_bracket(keys: np.ndarray, length: int, kth: np.ndarray) -> bool:
    """Otherwise a partition is a sort, which for 8 bits is little more than one pass.

    All between the first place and the last is sorted anyway, so they must not be too far apart.
    """
    if not (keys.size and kth.size and keys.itemsize > 1):
        return False
    are_close = 2 * (int(kth[kth.size - 1]) - int(kth[0])) < length
    return are_close and length > MAX_LENGTH_TO_SORT
