"""Sorting into targets in one step, with as much scratch as that takes."""

from typing import NamedTuple

from kvsort._files.targets import commit
from kvsort._jit.dialect.absence import absent
from kvsort._keys.forms import named
from kvsort._ops.blocks import Block, Order
from kvsort._ops.sort import sorted_arrays, sorted_positions
from kvsort._sort.compound import sort_columns
from kvsort._sort.layout import NO_POSITIONS, Outputs
from kvsort._sort.pairs import sort_pairs


class Job(NamedTuple):
    """Checked arrays of plain bytes, in any layout. No target overlaps another array."""

    order: Order
    sources: Block
    targets: Block  # One for each source, or else just one for the positions.
    axis: int = 0
    positions: bool = False


def sort_in_memory(job: Job) -> None:
    """Kernels write to the targets themselves where those are laid out as their results are."""
    order, sources, targets, axis, positions = job
    keys, values = order.read(order.keys(sources), axis), sources[len(order.descending) :]
    layout, ndim = keys.layout, len(keys.shape)
    direct = not layout.transposed and all(target.flags.c_contiguous for target in targets)
    if positions and direct:
        outputs = Outputs(targets[0].ravel(), absent(keys.encoded[0][0]), 0)
        sort_columns(keys.encoded, layout.rows, outputs, keys.threads)
    elif positions:
        commit(targets, [sorted_positions(keys, targets[0].dtype)])
    elif direct and keys.is_plain:
        outputs = Outputs(NO_POSITIONS, targets[0].ravel(), 0)
        payloads = [
            (layout.flat(source, ndim), layout.flat(target, ndim))
            for source, target in zip(values, targets[1:], strict=True)
        ]
        if payloads:
            sort_pairs(keys.encoded, layout.rows, outputs, payloads, keys.threads)
        else:
            sort_columns(keys.encoded, layout.rows, outputs, keys.threads)
    else:
        commit(targets, sorted_arrays(keys, named(values, "values")))
