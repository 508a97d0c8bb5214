import contextlib
import errno
import io
import os
import subprocess
import sys
import zipfile
from unittest import mock

import ml_dtypes
import numpy as np
import pytest

from mangling import _archive, mangle_tensor
from mangling._command import main

from .invariants import assert_same_array

COMMAND = [sys.executable, "-m", "mangling"]


def in_hex(text):
    return f'"0x{text.encode().hex()}"'


def constants(*values):
    return "".join(f"value = {in_hex(mangle_tensor(value))}\n" for value in values)


@pytest.fixture
def dump(tmp_path):
    return tmp_path / "dump.mlir"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.npz"


def test_everything_else_passes_through_byte_for_byte():
    template = b"\xef\xbb\xbf// gr\xc3\xb6\xc3\x9fe \xff\0\r\nT = %s, s = %s\r\n\rv = %s"
    tensor = in_hex(mangle_tensor([4, 5])).encode()
    result = subprocess.run(
        COMMAND,
        input=template % (b'"tfdtype$DT_HALF_REF"', b'"tfshape$dim { size: -1 }"', tensor),
        capture_output=True,
        env={**os.environ, "PYTHONIOENCODING": "ascii"},
    )
    shown = (b"<DataType float16_ref>", b"<TensorShape [?]>", b"<Tensor int32[2]: 4, 5>")
    assert (result.returncode, result.stdout, result.stderr) == (0, template % shown, b"")


@pytest.mark.parametrize(
    "literal",
    [
        '"tfdtype$DT_SPAM"',
        '"tfshape$dim { size: -4 }"',
        "\"tftensor$dtype: DT_FLOAT tensor_content: 'x'\"",
        '"tfshape$\\q"',
        '"tfshape$dim { si',
        in_hex("tfshape$")[:-1] + '6"',
    ],
)
def test_undecodable_strings_stay_with_a_warning(dump, capsys, literal):
    dump.write_text(f'first\nx = {literal}\n"tfshape$"\n', newline="")
    assert main([str(dump)]) == 0
    output, warnings = capsys.readouterr()
    assert output == f"first\nx = {literal}\n<TensorShape []>\n"
    assert warnings.startswith(f"{dump}:2:5: warning: ")
    assert warnings.count("\n") == 1


def test_a_missing_file_does_not_stop_the_others(dump, capsys):
    dump.write_text("kept\n", newline="")
    assert main([f"{dump}.gone", str(dump)]) == 1
    output, errors = capsys.readouterr()
    assert output == "kept\n"
    assert errors.startswith(f"{dump}.gone: error: ")


def test_extract_keeps_every_value_without_pickle(dump, out):
    matrix = np.arange(6, dtype=np.uint16).reshape(2, 3)
    narrow = [np.array([-1.5, 2], ml_dtypes.float8_e5m2), np.array(-3, ml_dtypes.int4)]
    dump.write_text('"tfshape$"\n' + constants(matrix, *narrow, [b"a", b"bc"], b"d\0"), newline="")
    assert main([str(dump), "--extract", str(out)]) == 0
    expected = {
        "tensor0_line2": matrix,
        "tensor1_line3": np.float32([-1.5, 2]),
        "tensor2_line4": np.array(-3, np.int8),
        "tensor3_line5": np.array([b"a", b"bc"]),
        "tensor4_line6": np.array(b"d", "S2"),
        "tensor4_line6_lengths": np.array(2, np.int64),
    }
    with np.load(out) as saved:
        assert list(saved) == list(expected)
        for name, array in expected.items():
            assert_same_array(saved[name], array)


def test_extract_warns_of_each_tensor_that_it_leaves_out(dump, out, capsys):
    variant = '"tftensor$dtype: DT_VARIANT"\n'
    too_wide = np.empty((0, 2**62), ml_dtypes.float8_e5m2)
    dump.write_text(
        variant + constants(np.zeros(30), ["x" * 50, "", "", "", ""], too_wide, [1]), newline=""
    )
    assert main(["--extract", str(out), "--max-bytes", "200", str(dump)]) == 0
    warnings = capsys.readouterr().err.splitlines()
    assert len(warnings) == 4
    for number, warning in enumerate(warnings, 1):
        assert warning.startswith(f"{dump}:{number}:")
        assert "not extracted" in warning
    with np.load(out) as saved:
        assert list(saved) == ["tensor0_line5"]


def test_a_failed_run_leaves_the_old_archive(dump, out, capsys):
    dump.write_text(constants([1, 2]), newline="")
    out.write_bytes(b"earlier")
    assert main(["--extract", str(out), str(dump), f"{dump}.gone"]) == 1
    assert f"{out} was not written" in capsys.readouterr().err
    assert out.read_bytes() == b"earlier"
    assert set(out.parent.iterdir()) == {dump, out}


def test_an_unwritable_archive_is_reported_before_any_output(dump, out, capsys):
    dump.write_text("text\n", newline="")
    out.mkdir()
    for target in (out, out / "missing" / "out.npz"):
        assert main(["--extract", str(target), str(dump)]) == 1
        output, errors = capsys.readouterr()
        assert output == ""
        assert errors.startswith(f"{target}: error: ")


def test_extract_cannot_overwrite_an_input(dump, out):
    for path, inputs in [(dump, []), (out, [str(out)])]:
        path.write_text("text\n", newline="")
        with pytest.raises(SystemExit, match="2"):
            main(["--extract", str(path), *inputs])
        assert path.read_text() == "text\n"


@pytest.mark.parametrize("extract", [False, True])
def test_a_closed_pipe_is_quiet_and_loses_no_tensor(dump, out, extract):
    dump.write_text("filler\n" * 20_000 + constants([8, 9]), newline="")
    reader, writer = os.pipe()
    os.close(reader)
    options = ["--extract", out] if extract else []
    with open(writer, "wb") as pipe:
        result = subprocess.run([*COMMAND, *options, dump], stdout=pipe, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (0, b"")
    if extract:
        with np.load(out) as saved:
            assert saved["tensor0_line20001"].tolist() == [8, 9]


MIXED_DUMP = f"""\
a = dense<[0.5, 2.0]> : tensor<2xbf16>, b = dense<"0x0100FFFF"> : tensor<2xi16>
c = {in_hex(mangle_tensor([7]))}
d = dense<[[1, 2],
           [3, 4]]>
    : tensor<2x2xui8>, e = dense<"hi"> : tensor<2x!tf_type.string>
f = dense<true> : tensor<3xi1>, g = dense_resource<__elided__> : tensor<9xf32>
"""


def test_extract_saves_dense_constants_and_leaves_their_text(dump, out, capsys):
    dump.write_text(MIXED_DUMP, newline="")
    assert main([str(dump), "--extract", str(out)]) == 0
    output, warnings = capsys.readouterr()
    assert output == MIXED_DUMP.replace(in_hex(mangle_tensor([7])), "<Tensor int32[1]: 7>")
    assert warnings.startswith(f"{dump}:6:37: warning: not extracted: ")
    assert warnings.count("\n") == 1
    expected = {
        "dense0_line1": np.float32([0.5, 2]),
        "dense1_line1": np.int16([1, -1]),
        "tensor0_line2": np.int32([7]),
        "dense2_line3": np.uint8([[1, 2], [3, 4]]),
        "dense3_line5": np.array([b"hi", b"hi"]),
        "dense4_line6": np.ones(3, bool),
    }
    with np.load(out) as saved:
        assert list(saved) == list(expected)
        for name, array in expected.items():
            assert_same_array(saved[name], array)


def test_dense_constants_are_not_read_without_extract(dump, capsys):
    dump.write_text("dense<[1, 2> : tensor<2xi8>\n", newline="")
    assert main([str(dump)]) == 0
    assert capsys.readouterr() == (dump.read_text(), "")


def test_totals_are_shown_on_a_terminal(dump, out, capsys, monkeypatch):
    dump.write_text(MIXED_DUMP + '"tfdtype$DT_SPAM" "tftensor$spam"', newline="")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main([str(dump), "--extract", str(out)]) == 0
    assert capsys.readouterr().err.endswith(f"{out}: saved 6 of 8 constants (5 dense, 1 mangled)\n")


@pytest.mark.parametrize(
    "constant",
    [
        "dense<1.0> : tensor<1000000x1000000xf32>",
        'dense<"a"> : tensor<1000000x1000000x!tf_type.string>',
        "dense<[1,\n2,\n",
        "dense_resource<__elided__> : tensor<2xf32>",
    ],
)
def test_extract_says_when_it_could_save_nothing(dump, out, capsys, constant):
    dump.write_text(constant, newline="")
    out.write_bytes(b"earlier")
    assert main([str(dump), "--extract", str(out)]) == 1
    output, errors = capsys.readouterr()
    warning, totals, verdict = errors.splitlines()
    assert (out.read_bytes(), verdict) == (b"earlier", f"{out} was not written")
    assert output == constant
    assert warning.startswith(f"{dump}:1:1: warning: not extracted: ")
    assert "saved 0 of 1 constants" in totals


@pytest.mark.parametrize("data", [b"", MIXED_DUMP.encode("utf-16"), bytes.fromhex("08063a0109")])
def test_extract_says_what_it_reads_when_it_finds_nothing(dump, out, capsysbinary, data):
    dump.write_bytes(data)
    assert main([str(dump), "--extract", str(out)]) == 1
    assert list(out.parent.iterdir()) == [dump]
    out.write_bytes(b"earlier")
    capsysbinary.readouterr()
    assert main([str(dump), "--extract", str(out)]) == 1
    assert out.read_bytes() == b"earlier"
    output, errors = capsysbinary.readouterr()
    assert output == data
    assert b"found no constants" in errors
    assert b"MLIR text in UTF-8" in errors


def extracted(dump, out, text, *options):
    dump.write_text(text, newline="")
    assert main([str(dump), "--extract", str(out), *options]) == 0
    with np.load(out) as saved:
        return {name: saved[name].tolist() for name in saved}


def test_each_kind_is_numbered_apart_and_comments_use_up_numbers(dump, out, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    text = """\
// dense<1> : tensor<i8>, dense<bad> : tensor<i8>, dense<1> : tensor<999xi8>
// dense<1> : memref<i8>, dense_resource<w> : tensor<2xi8>
dense<2> : memref<i8>, dense<3> : tensor<i8>, dense<0x7F> : tensor<2xf8E8M0FNU>
dense_resource<w>
  : memref<2xi8>, dense_resource<gone> : tensor<i8>, dense_resource<w> : tensor<2xf6E2M3FN>
{-#
  dialect_resources: { builtin: {
    w: "0x010000000810"
  } }
#-}
"""
    assert extracted(dump, out, text, "--max-bytes", "100") == {
        "other0_line3": 2,
        "dense1_line3": 3,
        "other1_line3": [1, 1],
        "resource0_line4": [8, 16],
        "resource1_line5": [1, 2],
    }
    output, errors = capsys.readouterr()
    warning, totals = errors.splitlines()
    assert output == text
    assert warning.startswith(f"{dump}:5:19: warning: not extracted: the blob 'gone' is missing")
    assert totals.endswith("saved 5 of 6 constants (1 dense, 0 mangled, 2 resource, 2 other)")
    assert set(out.parent.iterdir()) == {dump, out}


BLOB = '{-# dialect_resources: { builtin: { w: "0x01000000%s" } } #-}\n'


def test_a_file_never_reads_another_files_blobs(dump, out, capsys):
    (other := dump.with_name("other.mlir")).write_text(BLOB % "07", newline="")
    text = "dense_resource<w> : tensor<i8>, dense<1> : tensor<i8>"
    assert extracted(dump, out, text, str(other)) == {"dense0_line1": 1}
    assert "the blob 'w' is missing" in capsys.readouterr().err


def test_splats_are_compressed(dump, out):
    filled = "tftensor$dtype: DT_INT8 tensor_shape { dim { size: 1000000 } } int_val: [1, 2]"
    dump.write_text(
        f'dense<1.5> : tensor<1000x1000xbf16> dense<"a\\00"> : tensor<100000x!tf.string> "{filled}"'
        " dense<[1, 2]> : tensor<2xi8>",
        newline="",
    )
    assert main([str(dump), "--extract", str(out)]) == 0
    assert out.stat().st_size < 20_000
    with np.load(out) as saved:
        assert_same_array(saved["dense0_line1"], np.full((1000, 1000), 1.5, np.float32))
        assert_same_array(saved["dense1_line1_lengths"], np.full(100_000, 2, np.int64))
        assert_same_array(saved["tensor0_line1"], np.int8([1] + [2] * 999_999))
        assert saved.zip.getinfo("dense2_line1.npy").compress_type == zipfile.ZIP_STORED


@pytest.mark.parametrize(("least", "kept"), [(0, 16), (200, 20)])
def test_splats_stop_at_their_limit(dump, out, capsys, monkeypatch, least, kept):
    monkeypatch.setattr(_archive, "MIN_REPEATED_BYTES_ALLOWED", least)
    text = "dense<1> : tensor<10xi8>\n" * 30 + "dense<2> : tensor<i8>"
    saved = extracted(dump, out, text, "--max-bytes", "10")
    assert list(saved) == [f"dense{i}_line{i + 1}" for i in (*range(kept), 30)]
    assert capsys.readouterr().err.count("reached their limit") == 30 - kept


def test_repeats_of_a_blob_stop_at_that_limit_too(dump, out, capsys, monkeypatch):
    monkeypatch.setattr(_archive, "MIN_REPEATED_BYTES_ALLOWED", 0)
    text = BLOB % "0102" + "dense_resource<w> : tensor<2xi8>\n" * 30
    assert list(extracted(dump, out, text, "--max-bytes", "2").values()) == [[1, 2]] * 17
    assert capsys.readouterr().err.count("reached their limit") == 13


@pytest.mark.parametrize("extract", [False, True])
def test_a_closed_pipe_as_windows_reports_it(dump, out, monkeypatch, extract):
    class ClosedPipe(io.FileIO):
        def write(self, data):
            if not os.path.samestat(os.fstat(self.fileno()), os.stat(os.devnull)):
                raise OSError(errno.EINVAL, "Invalid argument")
            return len(data)

    dump.write_text('"tfdtype$DT_SPAM"\n' + constants([8, 9]), newline="")
    with contextlib.ExitStack() as stack:
        for name in "stdout", "stderr":
            pipe = io.TextIOWrapper(ClosedPipe(dump.with_name(name), "w"), write_through=True)
            stack.enter_context(monkeypatch.context()).setattr(sys, name, stack.enter_context(pipe))
        assert main([str(dump), *(["--extract", str(out)] if extract else [])]) == 0
    if extract:
        with np.load(out) as saved:
            assert saved["tensor0_line2"].tolist() == [8, 9]


posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs links, modes or limits")


@posix_only
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_extract_refuses_a_link_to_an_input(dump, out, link):
    dump.write_text(MIXED_DUMP)
    link(dump, out)
    with pytest.raises(SystemExit, match="2"):
        main([str(dump), "--extract", str(out)])
    assert dump.read_text() == out.read_text() == MIXED_DUMP


@posix_only
@pytest.mark.parametrize(("stream", "mode"), [("stdin", "r"), ("stdout", "a")])
def test_a_redirection_cannot_make_an_input_an_output(out, monkeypatch, stream, mode):
    out.write_text(MIXED_DUMP)
    with out.open(mode) as file, monkeypatch.context() as patch:
        patch.setattr(sys, stream, file)
        with pytest.raises(SystemExit, match="2"):
            main(["--extract", str(out)] if stream == "stdin" else [str(out)])
    assert out.read_text() == MIXED_DUMP


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444])
def test_a_replaced_archive_keeps_its_mode_also_behind_a_link(dump, out, mode):
    (real := out.with_name("real")).touch()
    real.chmod(mode)
    out.symlink_to(real)
    assert extracted(dump, out, "dense<1> : tensor<i8>") == {"dense0_line1": 1}
    assert out.is_symlink()
    assert real.stat().st_mode & 0o777 == mode


@posix_only
@pytest.mark.parametrize("is_member", [True, False])
def test_no_other_group_gains_access_to_an_archive(dump, out, monkeypatch, is_member):
    out.touch()
    out.chmod(0o640)
    try:
        os.chown(out, -1, group := out.stat().st_gid + 1)
    except OSError:
        pytest.skip("this user cannot give a file to another group")
    if not is_member:
        monkeypatch.setattr(os, "chown", mock.Mock(side_effect=PermissionError))
    assert extracted(dump, out, "dense<1> : tensor<i8>")
    assert (out.stat().st_gid == group) == is_member
    assert out.stat().st_mode & 0o777 == (0o640 if is_member else 0o600)


@posix_only
@pytest.mark.parametrize("text", ["dense<1> : tensor<i8>\n" * 99, BLOB % ("00" * 99_999)], ids=len)
def test_a_full_disk_leaves_the_old_archive(dump, out, text):
    dump.write_text(text)
    out.write_bytes(b"earlier")
    script = (
        "import resource, sys; from mangling._command import main; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)); sys.exit(main())"
    )
    command = [sys.executable, "-B", "-c", script, dump, "--extract", out]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr == f"error: {os.strerror(errno.EFBIG)}\n{out} was not written\n"
    assert out.read_bytes() == b"earlier"
    assert set(out.parent.iterdir()) == {dump, out}
