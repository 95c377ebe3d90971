import math

import pytest
import torch
from making import network_for, paper_recipe

from forgery_ray import JobFailed
from forgery_ray.sources.inputs import open_source
from forgery_ray.training.examples import Labels, select_examples
from forgery_ray.training.loop import Trainer
from forgery_ray.training.objective import sample_losses
from forgery_ray.training.recipe import Loss
from forgery_ray.training.splits import split_examples
from forgery_ray.training.state import Identity, TrainingState, weights_of

CPU = torch.device("cpu")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def prepared(dataset, detector, device=CPU, **changes):
    recipe = paper_recipe(detector, size=64, batch_size=8, **changes)
    chosen, _ = select_examples(
        open_source(str(dataset), "/nowhere").items(), Labels.of(detector, recipe.samples)
    )
    return Trainer(network_for(recipe), recipe, device), split_examples(chosen, recipe.split, 0), recipe


def test_focal_loss_follows_the_papers_equation():
    losses = sample_losses(
        torch.logit(torch.tensor([0.8, 0.8])), torch.tensor([1.0, 0]), paper_recipe("splice").loss
    )
    assert losses.tolist() == pytest.approx(
        [-0.25 * 0.2**2 * math.log(0.8), -0.75 * 0.8**2 * math.log(0.2)], 1e-5
    )


def test_it_learns_that_forged_means_high(dataset):
    trainer, splits, _ = prepared(dataset, "copy_move", epochs=6)
    figures = trainer.fit(splits)["validation"]
    assert (figures["auc"], figures["samples"]) == (1, len(splits.validation))


def test_the_backbone_is_frozen_and_then_only_its_deeper_layers_learn(dataset):
    frozen = paper_recipe("splice").model_dump()["frozen"]
    trainer, splits, _ = prepared(dataset, "splice", epochs=2, frozen=[frozen[0] | {"epochs": 1}, frozen[1]])
    seen = [weights_of(trainer.state.network)]
    trainer.fit(splits, lambda: seen.append(weights_of(trainer.state.network)))
    first, second = ({name for name in now if not now[name].equal(seen[0][name])} for now in seen[1:])
    assert {name.split(".")[0] for name in first} == {"head"}
    assert {name.split(".")[2] for name in second if name.startswith("backbone.blocks")} == {"4", "5"}


def test_the_peak_loss_rewards_an_edit_found_and_punishes_an_alarm_far_from_it():
    targets, logits = torch.zeros(3, 2, 8, 8), torch.full((3, 2, 8, 8), -9.0)
    targets[:, 0, :2, :2] = 1
    logits[:2, 0, :2, :2] = logits[1, 0, 6:, 6:] = 9
    peaks = sample_losses(logits, targets, Loss(peak=1)) - sample_losses(logits, targets, Loss())
    assert peaks.tolist() == pytest.approx([0, 9, 9], abs=0.01)


def test_muon_moves_the_kernels_that_it_is_given(dataset):
    muon = {"modules": [""], "learning_rate": 1e-2}
    trainer, splits, _ = prepared(dataset, "copy_move", epochs=1, learning_rate=1e-12, muon=muon)
    before = weights_of(trainer.state.network)
    trainer.fit(splits)
    moved = {
        name for name, now in weights_of(trainer.state.network).items() if not now.allclose(before[name])
    }
    assert moved == {name for name, weight in before.items() if weight.ndim == 4}


@pytest.mark.parametrize(
    "schedule",
    [
        {"plateau": {"watch": "auc", "factor": 0.5, "patience": 1}},
        {"plateau": None, "cosine": True, "muon": {"modules": [""], "learning_rate": 1e-4}},
    ],
)
def test_a_resumed_run_ends_exactly_as_an_unbroken_one(dataset, schedule):
    changes = {"epochs": 4, **schedule}
    unbroken, splits, recipe = prepared(dataset, "ai_generated", **changes)
    checkpoints = []
    results = unbroken.fit(
        splits, lambda: checkpoints.append(unbroken.state.to_checkpoint(Identity.of(recipe, "")))
    )
    resumed = prepared(dataset, "ai_generated", **changes)[0]
    resumed.state.load_checkpoint(checkpoints[1])
    assert resumed.fit(splits) == results
    assert resumed.state.history == unbroken.state.history
    assert resumed.state.history[-1]["learning_rate"] < recipe.learning_rate
    torch.testing.assert_close(
        weights_of(resumed.state.network), weights_of(unbroken.state.network), rtol=0, atol=0
    )


def test_the_schedule_and_early_stopping_count_as_the_paper_does_across_restarts():
    recipe = paper_recipe("ai_generated")
    state = TrainingState(torch.nn.Linear(1, 1), recipe)
    while not state.is_finished:
        epoch = len(state.history) + 1
        torch.nn.init.constant_(state.network.bias, epoch)
        state.end_epoch(0, {"loss": 0.1 if epoch == 2 else 0.5})
        checkpoint, state = (
            state.to_checkpoint(Identity.of(recipe, "")),
            TrainingState(torch.nn.Linear(1, 1), recipe),
        )
        state.load_checkpoint(checkpoint)
    state.restore_kept_weights()
    assert [record["learning_rate"] for record in state.history] == pytest.approx([1e-4] * 7 + [2e-5] * 5)
    assert state.network.bias.item() == 2


def test_a_loss_that_is_not_finite_stops_the_run(dataset):
    trainer, splits, _ = prepared(dataset, "copy_move", epochs=3, learning_rate=1e30)
    with pytest.raises(JobFailed, match="no longer finite"):
        trainer.fit(splits)


@needs_gpu
@pytest.mark.gpu
@pytest.mark.parametrize("detector", ["splice", "copy_move", "ai_generated"])
def test_each_detector_trains_in_mixed_precision_on_a_gpu(dataset, detector):
    trainer, splits, _ = prepared(dataset, detector, torch.device("cuda"), epochs=8, frozen=[])
    trainer.fit(splits)
    assert trainer.dtype in (torch.bfloat16, torch.float16)
    assert trainer.state.history[-1]["loss"] < trainer.state.history[0]["loss"]
