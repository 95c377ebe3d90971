"""A graph's heavy layers in 8 bits, from the ranges of their inputs.

Not NNCF, whose result is a graph: a card keeps only the ranges, so it outlives OpenVINO's versions.
"""

import math
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__

from forgery_ray.detectors.silent_openvino import openvino

Ranges = Mapping[str, tuple[float, float]]

# Without these instructions 8-bit sums overflow.
IS_SUPPORTED: bool = __cpu_features__.get("AVX512VNNI", False)
FEWEST_CHANNELS, FEWEST_DENSE_WEIGHTS = 16, 4_000_000  # Smaller layers gain nothing.
COLOURS = 3
MOVING = ("MaxPool", "Reshape", "Transpose")


def measured_ranges(network: Any, batches: Sequence[list[np.ndarray]], coverage: float) -> Ranges:
    layers = dict(_heavy_layers(network))
    taps = network.add_outputs([_entrance(layer).get_source_output() for layer in layers.values()])
    numbers = [network.outputs.index(tap) for tap in taps]
    compiled = openvino.Core().compile_model(network, "CPU")

    def extremes(batches: Iterable[list[np.ndarray]]) -> np.ndarray:
        """Shaped (layers, batches, 2)."""
        answers = (compiled([*map(np.ascontiguousarray, batch)]) for batch in batches)
        found = [[(answer[n].min(), answer[n].max()) for n in numbers] for answer in answers]
        return np.array(found, float).swapaxes(0, 1)

    # However dark the sample is, the first layer must take every pixel value.
    black_and_white = extremes([np.full_like(own, level) for own in batches[0]] for level in (0, 255))
    return {
        key: (min(plain.min(), 0), plain.max())
        if _weights(layer).shape[1] == COLOURS
        else (min(own.min(), 0), np.quantile(own[:, 1], coverage))
        for (key, layer), own, plain in zip(layers.items(), extremes(batches), black_and_white, strict=True)
    }


def quantise(network: Any, ranges: Ranges) -> None:
    ops = openvino.opset13
    for key, layer in list(_heavy_layers(network)):
        low, high = ranges.get(key, (0, 0))
        if step := (high - low) / 255:
            low = round(low / step) * step  # So that zero, which pads the image, is exact.
            ends, entrance = [np.float32(low), np.float32(low + 255 * step)], _entrance(layer)
            entrance.replace_source_output(
                ops.fake_quantize(entrance.get_source_output(), *ends * 2, 256).output(0)
            )
            weights = _weights(layer)
            largest = np.abs(weights).max(tuple(range(1, weights.ndim)), keepdims=True)
            steps = largest / 127 + np.float32(1e-12)
            levels = ops.convert(ops.constant(np.rint(weights / steps).astype(np.int8)), np.float32)
            layer.input(1).replace_source_output(ops.multiply(levels, ops.constant(steps)).output(0))
    network.validate_nodes_and_infer_types()


def has_only_small_floats(network: Any) -> bool:
    """Of a quantised graph: whether all its work on whole feature maps is in 8 bits."""
    return not any(
        layer.get_type_name() == "AvgPool" or (layer.get_type_name() == "Convolution" and _has_floats(layer))
        for layer in network.get_ordered_ops()
    )


def _is_heavy(shape: tuple[int, ...]) -> bool:
    """1x1 convolutions lose more than they gain. Pixels have 8 bits already, and their residuals more."""
    if len(shape) == 4:
        outputs, inputs, side = shape[:3]
        return side > 1 and outputs >= FEWEST_CHANNELS and (inputs >= FEWEST_CHANNELS or inputs == COLOURS)
    return math.prod(shape) >= FEWEST_DENSE_WEIGHTS


def _heavy_layers(network: Any) -> Iterator[tuple[str, Any]]:
    """Each is known by its weights' checksum, since names and order depend on the exporter."""
    for layer in network.get_ordered_ops():
        is_linear = layer.get_type_name() in ("Convolution", "MatMul")
        if is_linear and _has_floats(layer) and _is_heavy(_weights(layer).shape):
            yield f"{zlib.crc32(_weights(layer).data):08x}", layer


def _has_floats(layer: Any) -> bool:
    return layer.input_value(1).get_node().get_type_name() == "Constant"


def _weights(layer: Any) -> np.ndarray:
    return np.asarray(layer.input_value(1).get_node().data)


def _entrance(layer: Any) -> Any:
    """Before any step that only picks or moves values, so that the layer above writes bytes at once."""
    entrance = layer.input(0)
    while (source := entrance.get_source_output().get_node()).get_type_name() in MOVING:
        entrance = source.input(0)
    return entrance
