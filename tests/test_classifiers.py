"""Whole-image networks: other backbones, adopted models, the ensemble, and what `explain` shows of them."""

import json

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from making import encoded, network_for, photo, write_files
from PIL import Image
from runs import rows_of
from typer.testing import CliRunner

import forgery_ray
from forgery_ray import UsageError
from forgery_ray.cli import app
from forgery_ray.detectors.whole_image import REGIONS
from forgery_ray.sources.inputs import open_files
from forgery_ray.training.examples import Labels, select_examples
from forgery_ray.training.loop import Trainer
from forgery_ray.training.outcome import Outcome
from forgery_ray.training.recipe import changed_recipe
from forgery_ray.training.splits import Splits
from forgery_ray.training.state import weights_of

SMALL = {"pretrained": False, "preprocessing": {"size": 64}, "batch_size": 8}


def trained(dataset, detector, **changes):
    recipe = changed_recipe([SMALL, changes], detector, "the test")
    examples = select_examples(open_files(str(dataset), ""), Labels.of(detector, recipe.samples))[0]
    trainer = Trainer(network_for(recipe), recipe, torch.device("cpu"), "fp32")
    return recipe, trainer, trainer.fit(Splits(examples, examples, []))


@pytest.mark.parametrize(
    "backbone", ["test_resnet.r160_in1k", "test_vit.r160_in1k", "test_convnext.r160_in1k", "test_mambaout"]
)
def test_any_timm_backbone_is_fine_tuned_and_has_a_grad_cam(dataset, backbone):
    frozen = [{"modules": ["backbone"], "share": 0.29}]
    recipe, trainer, _ = trained(
        dataset, "splice", architecture={"options": {"backbone": backbone}}, epochs=1, frozen=frozen
    )
    network, before = trainer.state.network.eval(), weights_of(network_for(recipe))
    moved = [not now.equal(before[name]) for name, now in network.backbone.named_parameters("backbone")]
    assert (moved[0], moved[-1]) == (False, True)
    assert recipe.preprocessing.mean == timm.get_pretrained_cfg(backbone).mean
    square = np.asarray(photo(0, (64, 64)))[None]
    scaled = network.scaled(torch.tensor(square))
    torch.testing.assert_close(network.classify(network.features(scaled)), network.logits(scaled))
    cells = network.grad_cam(square)
    assert cells.shape in ((2, 2), (4, 4)) and cells.min() >= 0


def test_the_ensemble_scores_each_region_and_shows_where(dataset, tmp_path):
    options = {"base": "regional", "epochs": 8, "learning_rate": 5e-3, "early_stopping": None}
    recipe, trainer, results = trained(dataset, "ai_generated", **options)
    assert results["validation"]["auc"] == 1
    Outcome.of(trainer, results).save(str(tmp_path), "ai_generated", recipe, {}, None)
    image = photo(50, (64, 64), -50)
    image.paste(photo(51, (32, 32), 50), (32, 0))
    write_files(tmp_path, {"a.png": encoded(image)})
    found = forgery_ray.explain(
        tmp_path / "a.png", models=tmp_path, detectors="ai_generated", precision="fp32"
    )
    scores, weights = np.array(list(found.parts["ai_generated"].values())).T
    assert (list(REGIONS)[scores.argmax()], weights.sum()) == ("top right", pytest.approx(1))
    assert np.ptp(weights) > 0
    logit = np.log(scores / (1 - scores)) @ weights
    assert found.scores["ai_generated"] == pytest.approx(1 / (1 + np.exp(-logit)), abs=1e-4)
    cells = trainer.state.network.eval().grad_cam(np.asarray(image)[None])
    assert cells[:4, 4:].mean() > 2 * cells[4:, :4].mean()


def test_explain_gives_the_scores_of_screen_and_draws(screen, small_bundle, tmp_path):
    screen(write_files(tmp_path / "in", {"a.jpg": encoded(photo(0, tint=10), "JPEG")}), tmp_path / "out")
    (row,) = rows_of(tmp_path / "out")
    options = ["--models", small_bundle, "--output", tmp_path / "e.png", "--activations", tmp_path / "f.png"]
    result = CliRunner().invoke(
        app, list(map(str, ["explain", row["uri"], "--detectors", "copy_move", *options]))
    )
    lines = [f"copy_move_score: {row['copy_move_score']:.4f}", f"forgery_score: {row['forgery_score']:.4f}"]
    lines += [f"{name}: {row[name]}" for name in ("provenance", "verdict", "reason")]
    assert result.stdout.splitlines() == lines
    evidence, filters = (Image.open(tmp_path / name) for name in ("e.png", "f.png"))
    assert (evidence.width // 512, filters.width // 224) == (2, 6)
    for wrong, cause in (
        ({"output": row["uri"]}, "would replace"),
        ({"activations": tmp_path / "g.png", "layer": 7}, "7 convolutions"),
    ):
        with pytest.raises(UsageError, match=cause):
            forgery_ray.explain(row["uri"], models=small_bundle, detectors="copy_move", **wrong)


def timm_folder(folder, classes, names=None):
    torch.manual_seed(0)
    model = timm.create_model("test_resnet.r160_in1k", num_classes=classes).eval()
    torch.nn.init.normal_(model.fc.weight, std=2)
    config = {
        "architecture": "test_resnet",
        "num_classes": classes,
        "label_names": names,
        "pretrained_cfg": model.pretrained_cfg,
    }
    write_files(
        folder,
        {
            "config.json": json.dumps(config).encode(),
            "model.safetensors": safetensors.torch.save(model.state_dict()),
        },
    )
    return model


@pytest.mark.parametrize(
    ("classes", "names", "given"),
    [(3, ["sdxl", "Real", "flux"], None), (1, None, "1"), (1, ["fake"], "fake")],
)
def test_an_adopted_classifier_scores_as_it_does_in_timm(tmp_path, classes, names, given):
    model = timm_folder(tmp_path / "model", classes, names)
    card = forgery_ray.adopt(
        tmp_path / "model", tmp_path / "bundle", detector="ai_generated", forged_classes=given
    )
    write_files(tmp_path, {"a.png": encoded(photo(3))})
    found = forgery_ray.explain(
        tmp_path / "a.png", models=tmp_path / "bundle", detectors="ai_generated", precision="fp32"
    )
    with torch.no_grad():
        (outputs,) = model(
            timm.data.create_transform(**timm.data.resolve_model_data_config(model))(photo(3))[None]
        )
    expected = 1 - outputs.softmax(0)[1] if classes > 1 else outputs.sigmoid()
    assert (found.scores["ai_generated"], card.thresholds.flag) == (
        pytest.approx(expected.item(), abs=0.01),
        None,
    )
    assert 0.02 < abs(expected - 0.5) < 0.49


def test_which_class_is_forged_is_never_guessed_and_nothing_is_unpickled(tmp_path):
    timm_folder(tmp_path / "model", 2)
    for given in (None, "0,1", "2"):
        with pytest.raises(UsageError, match="--forged-classes"):
            forgery_ray.adopt(
                tmp_path / "model", tmp_path / "bundle", detector="splice", forged_classes=given
            )
    (tmp_path / "model/model.safetensors").rename(tmp_path / "model/pytorch_model.bin")
    with pytest.raises(UsageError, match=r"model\.safetensors"):
        forgery_ray.adopt(tmp_path / "model", tmp_path / "bundle", detector="splice", forged_classes="1")
    assert not (tmp_path / "bundle").exists()
