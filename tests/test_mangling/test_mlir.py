import random

import pytest

from mangling import _mlir, find_mangled

SHAPE = "tfshape$dim { size: 7 }"
HEX = SHAPE.encode().hex()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f'#tf_type<tensor_proto : "0x{HEX}">, opaque<"tf", "0x{HEX.upper()}">', [SHAPE, SHAPE]),
        (r'"tfshape$\22\"\\22\\\\\n\t\c3\A9"', ['tfshape$""\\22\\\\\n\té']),
        (r'"\74fshape\24\FF"', ["tfshape$\udcff"]),
        (f'a 3" disk: "{SHAPE}"', [SHAPE]),
        (f'name = "dense<", s = "{SHAPE}"', [SHAPE]),
        (f'dense<[1, 2]>, "{SHAPE}"', [SHAPE]),
        (f'"tfshape$dim {{\n"{SHAPE}"', [SHAPE]),
        (f'dense<"0x{HEX}">', []),
        (f'dense<[["a>", "{SHAPE}"],\n ["b", "{SHAPE}"]]>', []),
        (r'"quoting \"tfshape$\" inside"', []),
        (f'"0x{HEX}0" "0x{HEX} 00" "tfshape$\\q"', []),
        (SHAPE, []),
    ],
)
def test_what_is_found(line, expected):
    assert [found.text for found in find_mangled(line)] == expected


@pytest.mark.parametrize("seed", range(10))
def test_any_escaping_is_undone_and_spans_count_characters(seed):
    rng = random.Random(seed)
    short = {"\\": r"\\", '"': r"\"", "\n": r"\n", "\t": r"\t"}
    text, expected = "", []
    for _ in range(5):
        value = "tftensor$" + "".join(rng.choices('\\"\n\tn5Cé', k=rng.randrange(900)))
        spelled = (
            rng.choice([short.get(c, c), "".join(f"\\{byte:02X}" for byte in c.encode())])
            for c in value
        )
        text += 'größe = "x\\\\", v = '
        literal = f'"{"".join(spelled)}"'
        expected.append((value, len(text), len(text) + len(literal)))
        text += literal + "\r\n"
    assert find_mangled(text) == expected


@pytest.mark.parametrize(
    "piece", ['"dense<\n', '"dense<', 'dense<"', 'dense<" "', "dense<[1, ", '"dense<\\"', "sparse<"]
)
def test_no_stretch_is_scanned_more_than_a_few_times(piece, monkeypatch):
    scanned = []
    run_end = _mlir._run_end

    def counting(pattern, text, start):
        end = run_end(pattern, text, start)
        scanned.append(end - start + 1)
        return end

    monkeypatch.setattr(_mlir, "_run_end", counting)
    text = piece * 1000
    assert find_mangled(text) == []
    assert 1000 <= sum(scanned) < 5 * len(text)


def test_text_must_be_str():
    with pytest.raises(TypeError, match="mlir_text must be a str, not bytes"):
        find_mangled(b"")
