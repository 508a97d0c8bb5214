"""Whole models at int8, calibrated by `registries.onnx` and by ONNX Runtime's three methods.

Weights are per channel and all else is each tool's default. With a list of operators only the
ranges differ. Each run has a fresh process, for its peak memory.
"""

import functools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from onnxruntime.quantization import quantize_dynamic

from registries import Calibrator

from . import quantized_models

TABLE = "Registries: whole models at int8"
PEERS = ["MinMax", "Percentile", "Entropy"]
SENTENCES = "64 sentences of Python's manual to calibrate, 192 others to test"
CROPS = "32 crops of five scikit-image photographs to calibrate, 96 of six others to test"
CASES = {
    f"all-MiniLM-L6-v2, MatMul only; {SENTENCES}": ("minilm", ["MatMul"]),
    "all-MiniLM-L6-v2, the defaults; the same sentences": ("minilm", []),
    f"ResNet-18, the defaults; {CROPS}": ("resnet", []),
}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """Return, for a model's name, its folder."""
    Calibrator().observe("compiled before any timing", np.linspace(0, 1, 10**6, dtype=np.float32))
    done = {}

    def prepare(name):
        if name not in done:
            folder = tmp_path_factory.mktemp(name)
            try:
                getattr(quantized_models, f"write_{name}")(folder)
            except (ImportError, OSError) as error:
                pytest.skip(f"{name} or its inputs are not to be had: {error}")
            done[name] = folder
        return done[name]

    return prepare


@functools.cache
def trial(folder, method, *op_types):
    command = [sys.executable, "-m", quantized_models.__name__, folder, method, *op_types]
    run = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    if run.returncode:
        # ONNX Runtime cannot bin an attention mask. Any other failure is the benchmark's own.
        assert method in PEERS and "Too many bins for data range" in run.stderr, run.stderr
        return None
    return json.loads(run.stdout.splitlines()[-1]) | fidelity(folder)


@functools.cache
def float_outputs(folder):
    return quantized_models.outputs(folder / "float.onnx", folder)


def fidelity(folder, file="int8.onnx"):
    expected = float_outputs(folder)
    found = quantized_models.outputs(folder / file, folder)
    lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(expected, axis=1)
    noise = np.square(found - expected).sum()
    return {
        "cosine": np.mean((found * expected).sum(axis=1) / lengths),
        "snr": 10 * np.log10(np.square(expected).sum() / noise) if noise else np.inf,
        "file_megabytes": (folder / file).stat().st_size / 2**20,
        "milliseconds": quantized_models.milliseconds(folder / file, folder),
    }


@pytest.mark.parametrize("case", CASES, ids=["minilm-matmul", "minilm", "resnet"])
def test_fidelity(measure, prepared, case):
    name, op_types = CASES[case]
    folder = prepared(name)
    results, style = (
        {},
        "cosine {cosine:.5f}, SNR {snr:.1f} dB; {seconds:.1f} s, {megabytes:,.0f} MB",
    )

    def columns():
        results.update({way: trial(folder, way, *op_types) for way in ["ours", *PEERS]})
        return {
            way.capitalize() if way == "ours" else way: style.format(**found) if found else "fails"
            for way, found in results.items()
        }

    measure(TABLE, case, columns)
    for figure in "cosine", "snr":
        assert results["ours"][figure] >= max(results[way][figure] for way in PEERS if results[way])


@pytest.mark.parametrize(
    ("name", "case", "least_cosine"),
    [("minilm", "all-MiniLM-L6-v2, 32 tokens", 0.98), ("resnet", "ResNet-18", 0.9995)],
    ids=["minilm", "resnet"],
)
def test_defaults_beside_float_and_dynamic(measure, prepared, name, case, least_cosine):
    """`quantize_dynamic` finds each activation's range as the model runs."""
    folder, results = prepared(name), {}
    style = "cosine {cosine:.4f}, {milliseconds:.1f} ms, a file of {file_megabytes:.0f} MB"

    def columns():
        results["Ours"] = trial(folder, "ours")
        results["Ours, uint8 activations"] = trial(folder, "uint8")
        results["Float"] = fidelity(folder, "float.onnx")
        quantize_dynamic(folder / "float.onnx", folder / "int8.onnx", per_channel=True)
        results["quantize_dynamic"] = fidelity(folder)
        return {way: style.format(**found) for way, found in results.items()}

    measure("Registries: static beside dynamic int8", f"{case}; a batch of 8", columns)
    ours, unsigned, exact, dynamic = results.values()
    # The manual's claims rest on these.
    assert min(ours["cosine"], unsigned["cosine"]) > least_cosine
    assert ours["file_megabytes"] < 0.3 * exact["file_megabytes"]
    assert name != "minilm" or dynamic["cosine"] > ours["cosine"]
