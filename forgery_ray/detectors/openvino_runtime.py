"""Networks compiled for the CPU, derived from their torch definitions."""

import hashlib
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from forgery_ray import storage
from forgery_ray.detectors.architectures import detector_class
from forgery_ray.detectors.base import Logits, arguments_of
from forgery_ray.detectors.bundle import Model

# Importing OpenVINO reports to Intel, unless its telemetry package cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

Graph = dict[str, NDArray[np.uint8]]  # OpenVINO's `xml` and `bin`, as arrays that Ray shares without a copy.


def export(model: Model) -> Graph:
    """The network as an OpenVINO graph. Cached, because tracing needs torch and takes seconds."""
    cached = platformdirs.user_cache_path("forgery-ray") / "graphs" / f"{_cache_key(model)}.safetensors"
    with suppress(OSError, SafetensorError):
        return safetensors.numpy.load_file(cached)
    graph = _trace(model)
    with suppress(storage.StorageError):  # A read-only home costs only time.
        storage.write_bytes(str(cached), safetensors.numpy.save(graph))
    return graph


class OpenVinoRunner:
    """Runs on one thread, in the fastest float precision that the processor has."""

    def __init__(self, graph: Graph, precision: str) -> None:
        core = openvino.Core()
        network = core.read_model(graph["xml"].tobytes(), openvino.Tensor(graph["bin"]))
        options: dict[str, Any] = {"INFERENCE_NUM_THREADS": 1, "NUM_STREAMS": 1, "ENABLE_CPU_PINNING": False}
        if precision == "fp32":
            options["INFERENCE_PRECISION_HINT"] = "f32"
        compiled = core.compile_model(network, "CPU", options)
        self._request = compiled.create_infer_request()
        self._arguments = [tensor.data for tensor in self._request.input_tensors]
        chosen = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        names = {"f32": "fp32", "f16": "fp16"}
        self.runtime = {"engine": "openvino", "device": "cpu", "precision": names.get(chosen, chosen)}

    def __call__(self, inputs: np.ndarray) -> Logits:
        logits, count = [], len(self._arguments[0])
        for start in range(0, len(inputs), count):
            batch = inputs[start : start + count]
            for argument, values in zip(self._arguments, arguments_of(batch), strict=True):
                argument[: len(batch)] = values
            logits.append(self._request.infer()[0][: len(batch)])
        return np.concatenate(logits)


def _cache_key(model: Model) -> str:
    key = hashlib.sha256(openvino.__version__.encode())
    key.update(model.card.model_dump_json(include={"architecture", "preprocessing", "weights"}).encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        key.update(source.read_bytes())
    return key.hexdigest()


def _trace(model: Model) -> Graph:
    import torch

    from forgery_ray.detectors.torch_runtime import load_network

    # One fixed shape: kernels are chosen once, and a score does not depend on its neighbours.
    source = load_network(model)
    example = source.example(detector_class(model.card.architecture.name).cpu_batch)
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
        program = torch.export.export(source, example)
        network = openvino.convert_model(program, input=[list(argument.shape) for argument in example])
        openvino.save_model(network, Path(folder, "graph.xml"), compress_to_fp16=False)
        return {part: np.fromfile(Path(folder, f"graph.{part}"), np.uint8) for part in ("xml", "bin")}
