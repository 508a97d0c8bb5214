"""`python -m mangling`: a filter that makes mangled strings readable, as c++filt does symbols."""

import argparse
import contextlib
import os
import sys
from collections.abc import Sequence

from ._archive import Archive, open_archive
from ._attributes import demangle
from ._describe import dtype_label, shape_summary, tensor_summary
from ._errors import ManglingError
from ._messages import Tensor, TensorShape
from ._mlir import literal_spans, read_literal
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
    except OSError as error:
        _report(error)
        if options.extract is not None:
            _warn(f"{options.extract} was not written")
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


def _parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m mangling",
        description="Copy MLIR dumps or logs to standard output, with TensorFlow's mangled "
        "dtypes, shapes and tensors made readable.",
    )
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="a file to read; none, or -, is standard input"
    )
    parser.add_argument("--extract", metavar="OUT.npz", help="also save the tensors in this file")
    parser.add_argument(
        "--max-bytes",
        type=int,
        default=DEFAULT_MAX_BYTES,
        metavar="N",
        help="the largest tensor to extract (default: %(default)s)",
    )
    options = parser.parse_intermixed_args(argv)
    options.files = options.files or ["-"]
    if options.max_bytes < 0:
        parser.error(f"--max-bytes must be 0 or more, not {options.max_bytes}")
    # Otherwise `--extract dump.mlir`, with the output's name forgotten, would destroy the dump.
    if options.extract is not None and not options.extract.lower().endswith(".npz"):
        parser.error(f"--extract must name a file that ends in .npz, not {options.extract!r}")
    if options.extract is not None and os.path.realpath(options.extract) in map(
        os.path.realpath, options.files
    ):
        parser.error(f"--extract must name a file other than the input {options.extract!r}")
    return options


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
        for number, raw in enumerate(source, 1):
            line = _filter_line(raw.decode("utf-8", "surrogateescape"), label, number, archive)
            _write(line.encode("utf-8", "surrogateescape"), is_live, archive)
        _write(b"", True, archive)


def _filter_line(line: str, label: str, number: int, archive: Archive | None) -> str:
    pieces: list[str] = []
    copied = 0
    for start, end in literal_spans(line):
        place = f"{label}:{number}:{start + 1}"
        try:
            value = demangle(read_literal(line, start, end))
            summary = _summary(value)
        except ManglingError as error:
            _warn(f"{place}: warning: left as it is: {error}")
            continue
        assert end is not None
        pieces += (line[copied:start], summary)
        copied = end
        if archive and isinstance(value, Tensor):
            try:
                archive.add(value, number)
            except ManglingError as error:
                _warn(f"{place}: warning: not extracted: {error}")
    return "".join([*pieces, line[copied:]])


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
        # The archive is still wanted after `| head` has seen enough.
        if not (archive and isinstance(error, BrokenPipeError)):
            raise


def _report(error: OSError) -> None:
    place = "" if error.filename is None else f"{error.filename}: "
    _warn(f"{place}error: {error.strerror or error}")


def _warn(message: str) -> None:
    try:
        print(message, file=sys.stderr)
    except BrokenPipeError:
        _discard_output(sys.stderr.fileno())


def _discard_output(descriptor: int) -> None:
    """Send later writes nowhere, Python's last flush at exit included."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)
