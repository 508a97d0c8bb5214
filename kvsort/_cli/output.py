"""`--output`: sorting files into files, which appear whole or not at all."""

import collections
import contextlib
import os
import signal
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from kvsort._api.sorting import sort_by_key
from kvsort._files import sort_into
from kvsort._files.files import PASSES, reserve


def check_outputs(inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    for output in outputs:
        if not output.resolve().parent.is_dir():
            raise ValueError(f"--output {output} is in a folder that does not exist")
        if output.exists() and not output.is_file():
            raise ValueError(f"--output {output} must name a regular file")
        if output.exists() and any(map(output.samefile, inputs)):
            raise ValueError(f"--output {output} is also an input: choose another name")
    if len({output.resolve() for output in outputs}) < len(outputs):
        raise ValueError(f"--output names {outputs[0]} twice: keys and values need a file each")


def _create_like(array: np.ndarray, path: Path) -> np.memmap:
    target = np.lib.format.open_memmap(path, "w+", array.dtype, array.shape, array.flags.fnc)
    with path.open("r+b") as file:
        reserve(file, path.stat().st_size)
    return target


def _fill(arrays: Sequence[np.ndarray], drafts: Sequence[Path], options: dict[str, Any]) -> None:
    targets = [*map(_create_like, arrays, drafts)]
    pair, out = (*arrays, None)[:2], (*targets, None)[:2]
    shape = "Sorting {percentage:3.0f}% |{bar}| {elapsed}, {remaining} to go"
    with tqdm(total=PASSES * arrays[0].size, bar_format=shape, leave=False, disable=None) as bar:
        sort_into(out, sort_by_key, pair, bar.update, offsets=None, **options)
        for target in targets:
            target.flush()  # Or a power cut could leave a finished name on unwritten pages.


def write_sorted(arrays: Sequence[np.ndarray], outputs: Sequence[Path], **options: Any) -> None:
    """`arrays` are the keys and any values, and `options` are `sort_by_key`'s."""
    finals = [output.resolve() for output in outputs]
    with contextlib.ExitStack() as stack:
        # `kill` and job schedulers should leave as little behind as Ctrl-C does.
        usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, usual)
        # Beside the output, since a rename cannot cross file systems.
        folders = (tempfile.TemporaryDirectory(".partial", "kvsort-", f.parent) for f in finals)
        drafts = [Path(stack.enter_context(folder), "sorted.npy") for folder in folders]
        _fill(arrays, drafts, options)
        # One call that runs no bytecode, so Ctrl-C cannot land between the keys and their values.
        collections.deque(map(os.replace, [*map(str, drafts)], [*map(str, finals)]), 0)
