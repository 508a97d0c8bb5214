"""Whole models at int8, calibrated by `registries.onnx` and by ONNX Runtime's three methods.

Weights are per channel and all else is ONNX Runtime's default, so only the ranges differ, and
what `registries.onnx` does about masks. Each run has a fresh process, for its peak memory.
"""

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
    "all-MiniLM-L6-v2, every operator; the same sentences": ("minilm", []),
    f"ResNet-18, every operator; {CROPS}": ("resnet", []),
}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """Return, for a model's name, its folder and its float outputs."""
    Calibrator().observe("compiled before any timing", np.linspace(0, 1, 10**6, dtype=np.float32))
    done = {}

    def prepare(name):
        if name not in done:
            folder = tmp_path_factory.mktemp(name)
            try:
                getattr(quantized_models, f"write_{name}")(folder)
            except (ImportError, OSError) as error:
                pytest.skip(f"{name} or its inputs are not to be had: {error}")
            done[name] = folder, quantized_models.outputs(folder / "float.onnx", folder)
        return done[name]

    return prepare


def trial(folder, expected, method, op_types):
    command = [sys.executable, "-m", quantized_models.__name__, folder, method, *op_types]
    run = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    if run.returncode:
        # ONNX Runtime cannot bin an attention mask. Any other failure is the benchmark's own.
        assert method in PEERS and "Too many bins for data range" in run.stderr, run.stderr
        return None
    return json.loads(run.stdout.splitlines()[-1]) | fidelity(folder, expected)


def fidelity(folder, expected):
    found = quantized_models.outputs(folder / "int8.onnx", folder)
    lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(expected, axis=1)
    return {
        "cosine": np.mean((found * expected).sum(axis=1) / lengths),
        "snr": 10 * np.log10(np.square(expected).sum() / np.square(found - expected).sum()),
        "file_megabytes": (folder / "int8.onnx").stat().st_size / 2**20,
    }


@pytest.mark.parametrize("case", CASES, ids=["minilm-matmul", "minilm", "resnet"])
def test_fidelity(measure, prepared, case):
    name, op_types = CASES[case]
    folder, expected = prepared(name)
    results, style = (
        {},
        "cosine {cosine:.5f}, SNR {snr:.1f} dB; {seconds:.1f} s, {megabytes:,.0f} MB",
    )

    def columns():
        results.update({way: trial(folder, expected, way, op_types) for way in ["ours", *PEERS]})
        return {
            way.capitalize() if way == "ours" else way: style.format(**found) if found else "fails"
            for way, found in results.items()
        }

    measure(TABLE, case, columns)
    for figure in "cosine", "snr":
        assert results["ours"][figure] >= max(results[way][figure] for way in PEERS if results[way])


def test_beside_dynamic_quantization(measure, prepared):
    """`quantize_dynamic` finds each activation's range as the model runs."""
    folder, expected = prepared("minilm")
    results, style = {}, "cosine {cosine:.3f}, a file of {file_megabytes:.0f} MB"

    def columns():
        results["Ours, the inputs of MatMul"] = trial(folder, expected, "inputs", ["MatMul"])
        quantize_dynamic(folder / "float.onnx", folder / "int8.onnx", per_channel=True)
        results["quantize_dynamic"] = fidelity(folder, expected)
        return {way: style.format(**found) for way, found in results.items()}

    measure("Registries: static beside dynamic int8", f"all-MiniLM-L6-v2; {SENTENCES}", columns)
    ours, dynamic = results.values()
    # The manual's advice rests on these.
    assert dynamic["cosine"] > ours["cosine"] > 0.98
    assert dynamic["file_megabytes"] < ours["file_megabytes"] / 2
