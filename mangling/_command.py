"""`python -m mangling`: a filter that makes mangled strings readable, as c++filt does symbols."""

import argparse
import contextlib
import errno
import functools
import os
import stat
import sys
import tempfile
from collections.abc import Sequence
from typing import TextIO

from ._archive import Archive, open_archive
from ._attributes import demangle
from ._describe import dtype_label, shape_summary, tensor_summary
from ._errors import ManglingError
from ._extraction import Extraction, keep_constants_whole
from ._messages import Tensor, TensorShape
from ._mlir import read_literal
from ._places import Place, located_marks
from ._values import DEFAULT_MAX_BYTES

_INTERRUPTED = 130  # What a shell reports for SIGINT.


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    options = _parse_arguments(argv)
    try:
        if options.extract is None:
            return _filter_files(options.files)
        with open_archive(options.extract, options.max_bytes) as archive:
            for name in options.files:
                _filter_file(name, archive)
        _report_totals(archive, options.extract)
        if archive.saved:
            return 0
    except OSError as error:
        _report(error)
    except KeyboardInterrupt:
        return _INTERRUPTED
    if options.extract is not None:
        _warn(f"{options.extract} was not written")
    return 1


def _parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m mangling",
        description="Copy MLIR dumps or logs to standard output, with TensorFlow's mangled "
        "dtypes, shapes and tensors made readable.",
    )
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="a file to read; none, or -, is standard input"
    )
    parser.add_argument(
        "--extract",
        metavar="OUT.npz",
        help="also save the dense, dense_resource and mangled tensor constants here",
    )
    parser.add_argument(
        "--max-bytes",
        type=int,
        default=DEFAULT_MAX_BYTES,
        metavar="N",
        help="the largest constant to extract (default: %(default)s)",
    )
    options = parser.parse_intermixed_args(argv)
    options.files = options.files or ["-"]
    if options.max_bytes < 0:
        parser.error(f"--max-bytes must be 0 or more, not {options.max_bytes}")
    # Otherwise `--extract dump.mlir`, with the output's name forgotten, would destroy the dump.
    if options.extract is not None and not options.extract.lower().endswith(".npz"):
        parser.error(f"--extract must name a file that ends in .npz, not {options.extract!r}")
    inputs = {_identity(sys.stdin if name == "-" else name) for name in options.files} - {None}
    if options.extract is not None and _identity(options.extract) in inputs:
        parser.error(f"--extract must name a file other than the input {options.extract!r}")
    if _identity(sys.stdout) in inputs:  # Appending to it would never end.
        parser.error("standard output must go to a file other than the input")
    return options


def _identity(file: str | TextIO | None) -> object:
    """What all the names and streams of one regular file share, or None for anything else."""
    if file is not None:
        with contextlib.suppress(OSError):
            status = os.stat(file if isinstance(file, str) else file.fileno())
            if stat.S_ISREG(status.st_mode) and status.st_ino:
                return status.st_dev, status.st_ino
    # Some network drives number no file.
    return os.path.realpath(file) if isinstance(file, str) else None


def _filter_files(names: Sequence[str]) -> int:
    """Like cat, go on after a file that cannot be read."""
    status = 0
    for name in names:
        try:
            _filter_file(name, None)
        except BrokenPipeError:
            break
        except OSError as error:
            _report(error)
            status = 1
    return status


def _filter_file(name: str, archive: Archive | None) -> None:
    with contextlib.ExitStack() as stack:
        source = sys.stdin.buffer if name == "-" else stack.enter_context(open(name, "rb"))
        label = "<stdin>" if name == "-" else name
        # Someone may be watching a log grow through a pipe.
        is_live = not source.seekable()
        lines = (raw.decode("utf-8", "surrogateescape") for raw in source)
        extraction = None
        if archive:
            store = stack.enter_context(tempfile.TemporaryFile(dir=archive.folder))
            extraction = Extraction(archive, store, functools.partial(_warn_at, label))
        number = 1
        for passage in keep_constants_whole(lines) if archive else lines:
            shown = _filter_passage(passage, label, number, extraction)
            _write(shown.encode("utf-8", "surrogateescape"), is_live, archive)
            number += passage.count("\n")
        _write(b"", True, archive)
        if extraction:
            extraction.finish()


def _filter_passage(text: str, label: str, first_line: int, extraction: Extraction | None) -> str:
    """Return `text` with its mangled strings summarised, and give `extraction` its constants."""
    if extraction:
        extraction.blobs.scan(text, first_line)
    pieces: list[str] = []
    copied = 0
    for mark, place in located_marks(text, first_line):
        if not mark.is_mangled:
            if extraction:
                extraction.add_constant(text, mark, place)
            continue
        try:
            value = demangle(read_literal(text, mark.start, mark.end))
            pieces += (text[copied : mark.start], _summary(value))
        except ManglingError as error:
            _warn_at(label, place, f"left as it is: {error}")
            if extraction and mark.kind == "tensor":
                extraction.archive.skipped += 1
            continue
        assert mark.end is not None
        copied = mark.end
        if extraction and isinstance(value, Tensor):
            extraction.add_tensor(value, place)
    return "".join([*pieces, text[copied:]])


def _summary(value: int | TensorShape | Tensor) -> str:
    if isinstance(value, Tensor):
        return tensor_summary(value, strict=True)
    if isinstance(value, TensorShape):
        value.to_tuple()  # Refuses an invalid shape.
        return shape_summary(value)
    return f"<DataType {dtype_label(value)}>"


def _write(data: bytes, flush: bool, archive: Archive | None) -> None:
    try:
        sys.stdout.buffer.write(data)
        if flush:
            sys.stdout.buffer.flush()
    except OSError as error:
        _discard_output(sys.stdout.fileno())
        if not _is_closed_pipe(error):
            raise
        if not archive:  # An archive is still wanted after `| head` has seen enough.
            raise BrokenPipeError from error


def _is_closed_pipe(error: OSError) -> bool:
    """Windows reports a write to a closed pipe as an invalid argument."""
    return isinstance(error, BrokenPipeError) or error.errno == errno.EINVAL


def _report_totals(archive: Archive, path: str) -> None:
    saved = archive.saved
    if not saved and not archive.skipped:
        _warn(
            f"{path}: error: found no constants. --extract reads dense constants, resources and "
            "mangled tensors from MLIR text in UTF-8, not from UTF-16, bytecode or .pb files"
        )
    elif not saved or sys.stderr.isatty():
        rarer = "".join(f", {saved[kind]} {kind}" for kind in ("resource", "other") if saved[kind])
        _warn(
            f"{path}: saved {saved.total()} of {saved.total() + archive.skipped} constants "
            f"({saved['dense']} dense, {saved['tensor']} mangled{rarer})"
        )


def _report(error: OSError) -> None:
    place = "" if error.filename is None else f"{error.filename}: "
    _warn(f"{place}error: {error.strerror or error}")


def _warn_at(label: str, place: Place, message: str) -> None:
    _warn(f"{label}:{place.line}:{place.column}: warning: {message}")


def _warn(message: str) -> None:
    try:
        print(message, file=sys.stderr)
    except OSError as error:
        if not _is_closed_pipe(error):
            raise
        _discard_output(sys.stderr.fileno())


def _discard_output(descriptor: int) -> None:
    """Send later writes nowhere, Python's last flush at exit included."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)
