"""Coverage-guided fuzzing of the text, binary and MLIR readers. Needs atheris; pytest ignores it.

python -m tests.test_mangling.fuzz -max_total_time=480
"""

import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["mangling"]):
    from mangling import DataType, Tensor, TensorShape, _escapes, _schema, _types

from . import invariants


def check(data):
    text = data.decode("utf-8", "surrogateescape")
    invariants.check_value(text)
    invariants.check_mlir(text)
    invariants.check_constants(text)
    invariants.check_binary(data)


def dictionary_words():
    """The fuzzer cannot see into regular expressions or dict lookups, so it is told the words."""
    messages = Tensor, TensorShape, TensorShape.Dim, Tensor.Variant, Tensor.ResourceHandle
    yield from (name for message in messages for name in _schema.fields_of(message))
    yield from DataType.__members__
    yield from _types.ELEMENT_TYPES
    yield from ("dim { size: 0 }", "dim { size: 4611686018427387904 }", "dense<", "nan", "1e39")
    yield from ("dense_resource<", "__elided__", "memref<", "{-#", "#-}", "// -----", " //")
    yield from ("dialect_resources: {", "builtin: {", "0x04000000")


def main():
    warnings.simplefilter("error")
    # Short inputs then cross block boundaries too.
    _escapes.READ_BLOCK_CHARACTERS = 61
    with tempfile.TemporaryDirectory() as folder:
        seeds = Path(folder, "seeds")
        seeds.mkdir()
        texts = invariants.VALUE_SEEDS + invariants.MLIR_SEEDS + invariants.DENSE_SEEDS
        texts += invariants.RESOURCE_SEEDS
        for index, seed in enumerate([*map(str.encode, texts), *invariants.BINARY_SEEDS]):
            (seeds / str(index)).write_bytes(seed)
        words = Path(folder, "words")
        words.write_text("".join(f'"{word}"\n' for word in dictionary_words()))
        atheris.Setup([sys.argv[0], f"-dict={words}", *sys.argv[1:], str(seeds)], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
