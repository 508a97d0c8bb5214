"""Real models as ONNX, their inputs, and one way of quantizing one, to run in a fresh process."""

import json
import pydoc_data.topics
import re
import sys
import time
import timeit
from pathlib import Path

import numpy as np

IMAGE_SIZE = 224
PHOTOGRAPHS = {
    "calibration": ["astronaut.png", "coffee.png", "motorcycle_left.png", "ihc.png", "brick.png"],
    "held out": ["chelsea.png", "rocket.jpg", "retina.jpg", "camera.png", "coins.png", "grass.png"],
}


def write_minilm(folder):
    """Sentences of Python's reference manual, padded to 32 tokens: 64, and 192 others."""
    import onnx
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    repository = "Xenova/all-MiniLM-L6-v2"
    model = onnx.load(hf_hub_download(repository, "onnx/model.onnx"))
    onnx.save(onnx.version_converter.convert_version(model, 13), folder / "float.onnx")
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.enable_truncation(32)
    tokenizer.enable_padding(length=32)  # ONNX Runtime's histograms need batches of one shape.
    text = " ".join(" ".join(pydoc_data.topics.topics.values()).split())
    sentences = sorted(set(re.findall(r"(?<=\. )[A-Z][a-z ,]{40,160}\.", text)))
    chosen = np.random.default_rng(0).permutation(sentences).tolist()
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    for part, texts in ("calibration", chosen[:64]), ("held out", chosen[64:256]):
        encoded = tokenizer.encode_batch(texts)
        inputs = {
            name: [getattr(each, field) for each in encoded] for name, field in fields.items()
        }
        np.savez(folder / part, **inputs)


def write_resnet(folder):
    """Random crops of scikit-image's photographs: 32 of five, and 96 of six others."""
    import skimage
    from huggingface_hub import hf_hub_download
    from PIL import Image
    from safetensors.numpy import load_file

    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    (folder / "float.onnx").write_bytes(resnet18(weights).SerializeToString())
    rng = np.random.default_rng(0)
    for (part, names), count in zip(PHOTOGRAPHS.items(), (32, 96), strict=True):
        crops = []
        for number in range(count):
            with Image.open(Path(skimage.data_dir, names[number % len(names)])) as image:
                side = int(min(image.size) * rng.uniform(0.5, 1))
                left, top = (rng.integers(length - side + 1) for length in image.size)
                box = left, top, left + side, top + side
                crops.append(image.convert("RGB").resize((IMAGE_SIZE, IMAGE_SIZE), box=box))
        pixels = (np.array(crops) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        np.savez(folder / part, image=pixels.transpose(0, 3, 1, 2).astype(np.float32, order="C"))


def resnet18(weights):
    """The network from timm's weights, with each batch norm folded into its convolution."""
    from onnx import TensorProto, helper, numpy_helper

    nodes, constants = [], []

    def add(kind, *inputs, **attributes):
        name, names = f"{kind}{len(nodes)}", []
        for each in inputs:
            if isinstance(each, np.ndarray):
                constants.append(numpy_helper.from_array(each, f"constant{len(constants)}"))
            names.append(each if isinstance(each, str) else constants[-1].name)
        nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def convolve(x, layer, norm, stride=1):
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        kernel = weights[f"{layer}.weight"] * gain[:, None, None, None]
        return add("Conv", x, kernel, bias, strides=[stride] * 2, pads=[kernel.shape[-1] // 2] * 4)

    x = add("Relu", convolve("image", "conv1", "bn1", 2))
    x = add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{stage}.{number}" for stage in range(1, 5) for number in range(2)):
        shrinks = f"{block}.downsample.0.weight" in weights
        y = add("Relu", convolve(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1))
        y = convolve(y, f"{block}.conv2", f"{block}.bn2")
        if shrinks:
            x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = add("Relu", add("Add", x, y))
    x = add("Flatten", add("GlobalAveragePool", x))
    x = add("Gemm", x, weights["fc.weight"], weights["fc.bias"], transB=1)
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["N", 3, *[IMAGE_SIZE] * 2])
    logits = helper.make_tensor_value_info(x, TensorProto.FLOAT, ["N", 1000])
    graph = helper.make_graph(nodes, "resnet18", [image], [logits], constants)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 17)])


def batches(path, size=8):
    inputs = dict(np.load(path))
    for start in range(0, len(next(iter(inputs.values()))), size):
        yield {name: values[start : start + size] for name, values in inputs.items()}


def outputs(model, folder):
    """Return a vector for each held-out input: its logits, or the mean of its tokens' vectors."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Without this, the int8 kernels of CPUs that lack VNNI saturate, whatever the ranges.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session, vectors = onnxruntime.InferenceSession(model, options), []
    for batch in batches(folder / "held out.npz"):
        result = session.run(None, batch)[0]
        if "attention_mask" in batch:
            mask = batch["attention_mask"][..., None]
            result = (result * mask).sum(axis=1) / mask.sum(axis=1)
        vectors.append(result)
    return np.concatenate(vectors)


def milliseconds(model, folder):
    """Time a batch with a user's settings, since those of `outputs` choose slower kernels."""
    import onnxruntime

    session, batch = onnxruntime.InferenceSession(model), next(batches(folder / "held out.npz"))
    return 1000 * np.median(timeit.repeat(lambda: session.run(None, batch), number=1, repeat=7))


def main(folder, method, op_types):
    """Write the quantized model, and print the seconds and the peak memory until it had ranges."""
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(inputs, None)

    model, output = folder / "float.onnx", folder / "int8.onnx"
    inputs = batches(folder / "calibration.npz")
    options = {"per_channel": True, "op_types_to_quantize": op_types}
    start, initialize = time.perf_counter(), quantization.QDQQuantizer.__init__

    def report_then_initialize(*arguments):
        # `getrusage` would count the memory of the process that started this one.
        peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
        print(json.dumps({"seconds": time.perf_counter() - start, "megabytes": int(peak) / 1024}))
        initialize(*arguments)

    # Both tools end in this class, which rewrites the graph once it has the ranges.
    quantization.QDQQuantizer.__init__ = report_then_initialize
    if method in ("ours", "uint8"):
        import registries.onnx

        if method == "uint8":
            options["activation_type"] = quantization.QuantType.QUInt8
        calibrator = registries.onnx.calibrate(model, inputs, op_types=op_types)
        registries.onnx.quantize(model, output, calibrator, **options)
    else:
        method = quantization.CalibrationMethod[method]
        quantization.quantize_static(model, output, Reader(), calibrate_method=method, **options)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:] or None)
