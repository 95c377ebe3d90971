import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from making import network_for, paper_recipe, photo

from forgery_ray.detectors.bundle import load_models, model_version
from forgery_ray.detectors.card import Calibration, Thresholds
from forgery_ray.detectors.panel import Panel
from forgery_ray.detectors.verdict import verdict
from forgery_ray.images.picture import Picture
from forgery_ray.labels import DETECTORS


def scores(panel, pictures):
    results = panel.judge([panel.look(picture) for picture in pictures])
    return np.array([[result[detector].score for detector in DETECTORS] for result in results])


@pytest.fixture(scope="module")
def pictures():
    return [Picture(photo(seed, tint=20 * seed - 60)) for seed in range(7)]


@pytest.fixture(scope="module")
def models(bundle):
    return load_models(str(bundle))


def test_the_networks_have_the_papers_sizes():
    splice, copy_move, generated = (network_for(paper_recipe(detector)) for detector in DETECTORS)
    assert sum(values.numel() for values in splice.state_dict().values() if values.ndim) == 7_362_385
    assert sum(values.numel() for values in copy_move.parameters()) == 1_573_794
    assert sum(values.numel() for values in generated.parameters()) == 34_861_281


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("auto", 0.03)])
def test_compiled_scores_agree_with_fp32_torch(models, pictures, precision, tolerance):
    from forgery_ray.detectors.openvino_runtime import STACK, export  # The GPU tests run without OpenVINO.

    expected = scores(Panel.in_torch(models, "cpu", "fp32"), pictures)
    panel = Panel.compiled([model.card for model in models], [export(model) for model in models], precision)
    assert all(STACK in export(model) for model in models)
    assert np.ptp(expected, axis=0).min() > 0.2
    assert scores(panel, pictures) == pytest.approx(expected, abs=tolerance)
    assert np.array_equal(scores(panel, pictures[5:6]), scores(panel, pictures)[5:6])


def test_the_compiled_runtime_loads_neither_telemetry_nor_torch():
    code = (
        "import sys, forgery_ray.detectors.openvino_runtime, forgery_ray.screening.screener\n"
        "print(sys.modules['openvino.tools.ovc.telemetry_utils'].tm.__name__, 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.split() == ["openvino.tools.ovc.telemetry_stub", "False"]


def test_training_and_scoring_import_without_ray_or_boto3():
    blocked = "import sys; sys.modules.update(ray=None, boto3=None, botocore=None, openvino=None)\n"
    code = (
        "import forgery_ray.training.loop, forgery_ray.detectors.torch_runtime, forgery_ray.detectors.panel"
    )
    assert subprocess.run([sys.executable, "-c", blocked + code]).returncode == 0


def test_only_a_calibrated_detector_flags(models):
    plain = models[0].card
    update = {"calibration": Calibration(), "thresholds": Thresholds(review=0.6, flag=0.9)}
    cards = {"splice": plain, "copy_move": plain.model_copy(update=update)}
    assert verdict({"splice": 1.0, "copy_move": 0.1}, cards) == "review"
    assert verdict({"splice": 0.1, "copy_move": 0.9}, cards) == "flag"
    assert verdict({"splice": 0.49, "copy_move": 0.59}, cards) == "pass"
    assert verdict({}, cards) is None


def test_the_model_version_follows_content_not_place(bundle, models, tmp_path):
    def version():
        return model_version(model.card for model in load_models(str(tmp_path)))

    shutil.copytree(bundle, tmp_path, dirs_exist_ok=True)
    assert version() == model_version(model.card for model in models)
    card = json.loads((tmp_path / "splice.json").read_text())
    (tmp_path / "splice.json").write_text(json.dumps(card | {"thresholds": {"review": 0.7}}))
    assert version() != model_version(model.card for model in models)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_half_precision_on_a_gpu_agrees_with_fp32(models, pictures):
    panel = Panel.in_torch(models, "cuda")
    assert panel.runtime["precision"] == "fp16"
    assert scores(panel, pictures) == pytest.approx(scores(Panel.in_torch(models, "cpu"), pictures), abs=0.02)
