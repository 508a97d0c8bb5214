"""Sorting into `out`.

Plain arrays of numbers go straight into their targets, and through bounded memory if they are
files. For anything else the result is made as usual, and then copied.
"""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kvsort._containers import as_keys, as_values, refuse_losses
from kvsort._containers._indexes import check_indexes
from kvsort._encoding.rules import is_number
from kvsort._files.files import Progress, flattened, ignore_progress, sort_files
from kvsort._files.mappings import is_mapped, reserve_behind
from kvsort._files.memory import Job, sort_in_memory
from kvsort._files.targets import check_out, commit, data_fields, named_like
from kvsort._keys.forms import is_lazy, mapped, named_keys, named_values
from kvsort._keys.keys import check_same_shapes, check_value_shape, default_ordering, refuse_frame
from kvsort._keys.layout import layout_of
from kvsort._keys.options import index_type
from kvsort._ops.blocks import Block, read_order


def _is_plain(array: Any) -> bool:
    return type(array) in (np.ndarray, np.memmap) and not array.dtype.hasobject


def _memory_of(inputs: dict[str, Any]) -> dict[str, np.ndarray]:
    """The inputs that a target could overlap. One that has no view as an array cannot."""
    arrays = {}
    for name, given in inputs.items():
        if not isinstance(given, list | tuple | None):
            with contextlib.suppress(TypeError):
                arrays[name] = np.asarray(as_values(given, name))
    return arrays


def _copy_results(result: Any, out: Any, inputs: dict[str, Any]) -> None:
    targets, results = named_like(result, out), named_like(result, result)
    for name, array in results.items():
        if isinstance(array, np.ma.MaskedArray):
            raise TypeError(f"{name} cannot hold the result's nulls: fill them, or leave out `out`")
    kinds = [(array.shape, array.dtype) for array in results.values()]
    check_out(targets, kinds, _memory_of(inputs))
    commit([*targets.values()], [*results.values()])


def _without_libraries(arguments: tuple[Any, ...], options: dict[str, Any]) -> list[Any]:
    """Keys and values whose results are NumPy's. The options get the ordering of the given keys."""
    keys, *values = arguments
    check_indexes({"keys": keys})
    for name, each in named_keys(keys).items():
        refuse_frame(each, options["axis"], name)
    read = mapped(lambda each: as_keys(each, "keys"), keys)
    if options["ordering"] is None:
        options["ordering"] = default_ordering(
            [*named_keys(keys).values(), *named_keys(read).values()]
        )
    return [read, *(mapped(lambda each: as_values(each, "values"), given) for given in values)]


def _without_padding(arrays: Block) -> Block:
    """Kernels move whole items, but a record's padding may be another column's data."""
    parts: Block = []
    for array in arrays:
        fields = [*data_fields(array)]
        parts += fields if sum(field.nbytes for field in fields) < array.nbytes else [array]
    return parts


def sort_into(
    out: Any,
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    progress: Progress = ignore_progress,
    **options: Any,
) -> Any:
    """Leave `function(*arguments, **options)` in `out`. The arguments are keys, and any values."""
    keys, values = (*arguments, None)[:2]
    if is_lazy(keys) or is_lazy(values):
        raise TypeError("out has no lazy form: store the Dask arrays that are returned")
    each_key, each_value = named_keys(keys), named_values(values)
    inputs, columns = each_key | each_value, [*each_key.values()]
    for name, each in {} if "index_dtype" in options else inputs.items():
        refuse_losses(each, name)
    plain = all(map(_is_plain, inputs.values())) and all(is_number(c.dtype) for c in columns)
    if not plain or options["offsets"] is not None:
        result = function(*_without_libraries(arguments, options), **options)
        _copy_results(result, out, inputs | {"offsets": options["offsets"]})
        return out

    settings = options["descending"], options["ordering"], options["threads"]
    order = read_order(keys, [column.dtype for column in columns], *settings)
    check_same_shapes(columns)
    for name, array in each_value.items():
        check_value_shape(array.shape, name, columns[0].shape)
    shape, ndim = columns[0].shape, columns[0].ndim
    layout = layout_of(shape, ndim > 1 and columns[0].flags.fnc, options["axis"])
    sources, positions = [*map(np.asarray, inputs.values())], "index_dtype" in options
    if positions:
        targets = {"out": out}
        kinds = [(layout.shape, index_type(options["index_dtype"], layout.rows.length))]
    else:
        targets = named_like(arguments if len(arguments) > 1 else keys, out)
        kinds = [(layout.shape + array.shape[ndim:], array.dtype) for array in sources]
    check_out(targets, kinds, inputs)
    if not math.prod(layout.shape):
        return out

    written = [*map(np.asarray, targets.values())]
    if options["axis"] is None:
        sources = [flattened(array, ndim) for array in sources]
    job = Job(order, _without_padding(sources), _without_padding(written), layout.axis, positions)
    if any(map(is_mapped, [*inputs.values(), *written])):
        for target in targets.values():
            reserve_behind(target)
        sort_files(job, progress)
    else:
        sort_in_memory(job)
    return out
