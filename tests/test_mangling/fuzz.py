"""Coverage-guided fuzzing of the parser and the MLIR scanner. Needs atheris; pytest ignores it.

python -m tests.test_mangling.fuzz -max_total_time=480
"""

import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["mangling"]):
    from mangling import DataType, Tensor, TensorShape, _escapes, _schema

from .invariants import MLIR_SEEDS, VALUE_SEEDS, check_mlir, check_value


def check(data):
    text = data.decode("utf-8", "surrogateescape")
    check_value(text)
    check_mlir(text)


def dictionary_words():
    """The fuzzer cannot see into regular expressions or dict lookups, so it is told the words."""
    messages = Tensor, TensorShape, TensorShape.Dim, Tensor.Variant, Tensor.ResourceHandle
    yield from (name for message in messages for name in _schema.fields_of(message))
    yield from DataType.__members__
    yield from ("dim { size: 0 }", "dim { size: 4611686018427387904 }", "dense<", "nan", "1e39")


def main():
    warnings.simplefilter("error")
    # Short inputs then cross block boundaries too.
    _escapes.READ_BLOCK_CHARACTERS = 61
    with tempfile.TemporaryDirectory() as folder:
        seeds = Path(folder, "seeds")
        seeds.mkdir()
        for index, seed in enumerate(VALUE_SEEDS + MLIR_SEEDS):
            (seeds / str(index)).write_bytes(seed.encode())
        words = Path(folder, "words")
        words.write_text("".join(f'"{word}"\n' for word in dictionary_words()))
        atheris.Setup([sys.argv[0], f"-dict={words}", *sys.argv[1:], str(seeds)], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
