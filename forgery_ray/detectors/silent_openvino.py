"""Importing OpenVINO reports to Intel, unless its telemetry package cannot be imported."""

import sys

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402
import openvino.opset13  # noqa: E402

__all__ = ["openvino"]
