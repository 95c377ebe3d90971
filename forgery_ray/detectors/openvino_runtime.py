"""Networks compiled for the CPU, derived from their torch definitions."""

import hashlib
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from forgery_ray import storage
from forgery_ray.detectors import int8
from forgery_ray.detectors.architectures import detector_class
from forgery_ray.detectors.base import Logits, arguments_of
from forgery_ray.detectors.bundle import Model
from forgery_ray.detectors.silent_openvino import openvino

# OpenVINO's `xml` and `bin`, as arrays that Ray shares without a copy. An 8-bit form has the prefix INT8.
Graph = dict[str, NDArray[np.uint8]]
INT8 = "int8."
STACK = "stack"  # Holds the detector's `cpu_stack`, if the graph allows it.


def export(model: Model) -> Graph:
    """The network as an OpenVINO graph. Cached, because tracing needs torch and takes seconds."""
    card = model.card
    key = card.model_dump_json(include={"architecture", "preprocessing", "weights"})
    graph = _cached(key, lambda: _trace(model))
    if (rounding := card.int8) is None:
        return graph
    return graph | _cached(key + rounding.model_dump_json(), lambda: int8_form(graph, rounding.ranges))


def int8_form(graph: Graph, ranges: int8.Ranges) -> Graph:
    int8.quantise(network := read_network(graph), ranges)
    return _as_graph(network, INT8)


def read_network(graph: Graph, prefix: str = "") -> Any:
    return openvino.Core().read_model(graph[f"{prefix}xml"].tobytes(), openvino.Tensor(graph[f"{prefix}bin"]))


class OpenVinoRunner:
    """Runs on one thread, in the fastest precision that the graph and the processor have."""

    def __init__(self, graph: Graph, precision: str, is_stacked: bool = False) -> None:
        is_int8 = precision == "auto" and f"{INT8}xml" in graph and int8.IS_SUPPORTED
        network = read_network(graph, INT8 * is_int8)
        if is_stacked and STACK in graph:
            count, *shape = network.input().shape
            network.reshape([int(graph[STACK][0]) * count, *shape])
        options: dict[str, Any] = {"INFERENCE_NUM_THREADS": 1, "NUM_STREAMS": 1, "ENABLE_CPU_PINNING": False}
        # In bf16 a logit of 5 has steps of 0.03, which is as much noise as all the 8-bit layers make.
        if precision == "fp32" or (is_int8 and int8.has_only_small_floats(network)):
            options["INFERENCE_PRECISION_HINT"] = "f32"
        compiled = openvino.Core().compile_model(network, "CPU", options)
        self._request = compiled.create_infer_request()
        self._arguments = [tensor.data for tensor in self._request.input_tensors]
        chosen = "int8" if is_int8 else compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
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


def _cached(description: str, make: Callable[[], Graph]) -> Graph:
    key = hashlib.sha256(f"{openvino.__version__}{description}".encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        key.update(source.read_bytes())
    cached = platformdirs.user_cache_path("forgery-ray") / "graphs" / f"{key.hexdigest()}.safetensors"
    with suppress(OSError, SafetensorError):
        return safetensors.numpy.load_file(cached)
    graph = make()
    with suppress(storage.StorageError):  # A read-only home costs only time.
        storage.write_bytes(str(cached), safetensors.numpy.save(graph))
    return graph


def _trace(model: Model) -> Graph:
    import torch

    from forgery_ray.detectors.torch_runtime import load_network

    # One fixed shape: kernels are chosen once, and a score does not depend on its neighbours.
    source, detector = load_network(model), detector_class(model.card.architecture.name)
    example = source.example(detector.cpu_batch)
    with warnings.catch_warnings(action="ignore"):
        program = torch.export.export(source, example)
        graph = _as_graph(openvino.convert_model(program, input=[list(own.shape) for own in example]))
    return _stacked(graph, detector.cpu_stack) if detector.cpu_stack > 1 else graph


def _stacked(graph: Graph, count: int) -> Graph:
    """Some backbones have their batch's size written into them, and must stay as they were traced."""
    stacked, (_, *shape) = graph | {STACK: np.array([count], np.uint8)}, read_network(graph).input().shape
    squares = np.random.default_rng(0).integers(0, 256, (count, *shape), np.uint8)
    with suppress(RuntimeError):
        apart, together = (OpenVinoRunner(own, "fp32", is_stacked=True)(squares) for own in (graph, stacked))
        if apart.shape == together.shape and np.allclose(apart, together, 1e-3, 1e-3):
            return stacked
    return graph


def _as_graph(network: Any, prefix: str = "") -> Graph:
    with tempfile.TemporaryDirectory() as folder:
        openvino.save_model(network, Path(folder, "graph.xml"), compress_to_fp16=False)
        return {
            prefix + part: np.fromfile(Path(folder, f"graph.{part}"), np.uint8) for part in ("xml", "bin")
        }
