"""`--output`: sorting files into files, which appear whole or not at all."""

import contextlib
import mmap
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from tqdm import tqdm

from kvsort._api.sorting import sort_by_key
from kvsort._files import sort_into
from kvsort._files.files import PASSES
from kvsort._files.mappings import is_same_file
from kvsort._host.drafts import drafted


def check_outputs(inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    for output in outputs:
        if not output.resolve().parent.is_dir():
            raise ValueError(f"--output {output} is in a folder that does not exist")
        if output.exists() and not output.is_file():
            raise ValueError(f"--output {output} must name a regular file")
        if output.exists() and any(is_same_file(output, each) for each in inputs):
            raise ValueError(f"--output {output} is also an input: choose another name")
    if len({output.resolve() for output in outputs}) < len(outputs):
        raise ValueError(f"--output names {outputs[0]} twice: keys and values need a file each")


def _create_like(array: np.ndarray, path: Path, maps: contextlib.ExitStack) -> np.memmap:
    target = np.lib.format.open_memmap(path, "w+", array.dtype, array.shape, array.flags.fnc)
    # Windows cannot rename or delete a mapped file, and a traceback would keep the map alive.
    maps.enter_context(cast(mmap.mmap, target.base))
    return target


def _fill(arrays: Sequence[np.ndarray], drafts: Sequence[Path], options: dict[str, Any]) -> None:
    """The drafts are unmapped when this ends, so no view of them may be used after it."""
    shape = "Sorting {percentage:3.0f}% |{bar}| {elapsed}, {remaining} to go"
    total = PASSES * arrays[0].size
    with contextlib.ExitStack() as maps:
        targets = [_create_like(*each, maps) for each in zip(arrays, drafts, strict=True)]
        pair, out = (*arrays, None)[:2], (*targets, None)[:2]
        with tqdm(total=total, bar_format=shape, leave=False, disable=None) as bar:
            sort_into(out, sort_by_key, pair, bar.update, offsets=None, **options)
            for target in targets:
                target.flush()  # Not every system's `fsync` covers what a map has written.


def write_sorted(arrays: Sequence[np.ndarray], outputs: Sequence[Path], **options: Any) -> None:
    """`arrays` are the keys and any values, and `options` are `sort_by_key`'s."""
    # `kill` and job schedulers should leave as little behind as Ctrl-C does.
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with drafted(*outputs) as drafts:
            _fill(arrays, drafts, options)
    finally:
        signal.signal(signal.SIGTERM, usual)
