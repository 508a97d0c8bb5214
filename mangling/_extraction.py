"""Decides which constants of one input file `--extract` saves, and as which kind."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO

from ._archive import Archive
from ._dense import read_dense
from ._errors import ManglingError
from ._messages import Tensor
from ._mlir import DENSE_OPENING, RESOURCE_OPENING, Mark
from ._places import Place
from ._resources import Blobs, Reference, read_reference
from ._values import elements_of, require_within


def keep_constants_whole(lines: Iterable[str]) -> Iterator[str]:
    """Join the lines from a `dense<` or `dense_resource<` to the next `<`, which opens its type."""
    held: list[str] = []
    for line in lines:
        last = line.rfind("<")
        opens_constant = line.endswith((DENSE_OPENING, RESOURCE_OPENING), 0, last + 1)
        is_open = bool(held) if last < 0 else opens_constant
        held.append(line)
        if not is_open:
            yield "".join(held)
            held.clear()
    yield "".join(held)


class Extraction:
    """Saves constants as they come, except resources, which wait for the end of the file.

    `store` is an empty file for the blobs. `warn` is told of each constant that is skipped.
    """

    def __init__(
        self, archive: Archive, store: IO[bytes], warn: Callable[[Place, str], None]
    ) -> None:
        self.archive = archive
        self.blobs = Blobs(store)
        self._warn = warn
        self._waiting: list[Reference] = []

    @contextlib.contextmanager
    def _skipping_on_error(self, place: Place) -> Iterator[None]:
        try:
            yield
        except ManglingError as error:
            if not place.in_comment:
                self._warn(place, f"not extracted: {error}")
                self.archive.skipped += 1

    def add_tensor(self, tensor: Tensor, place: Place) -> None:
        with self._skipping_on_error(place):
            elements = elements_of(tensor)
            require_within(elements.nbytes, self.archive.max_bytes)
            self.archive.add("tensor", elements, place.line)

    def add_constant(self, text: str, mark: Mark, place: Place) -> None:
        """Take a constant in MLIR's own syntax."""
        with self._skipping_on_error(place):
            if mark.kind == "resource":
                if not place.in_comment:
                    self._waiting.append(read_reference(text, mark, place)[0])
                return
            elements, shaped_type, _ = read_dense(text, mark)
            spelled_out = elements._replace(total=elements.stored.size)
            require_within(spelled_out.nbytes, self.archive.max_bytes)
            kind = "dense" if shaped_type.is_tensorflows else "other"
            if not place.in_comment:
                self.archive.add(kind, elements, place.line)
            elif kind == "dense":
                # Programs load constants by name, and these names count those in comments too.
                self.archive.pass_over(kind, elements)

    def finish(self) -> None:
        for reference in self._waiting:
            with self._skipping_on_error(reference.place):
                # Both limits are checked first, so that a constant that is skipped is never read.
                size = self.blobs.size_of(reference)
                self.archive.check_fits(reference.type.shape, reference.type.storage.dtype)
                if self.blobs.was_read(reference):
                    self.archive.count_repeats(size)
                self.archive.add("resource", self.blobs.read(reference), reference.place.line)
