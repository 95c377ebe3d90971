import pytest
from commands import submit
from making import upload, write_bundle

from forgery_ray import storage
from forgery_ray.detectors.bundle import load_model
from forgery_ray.detectors.torch_runtime import load_network
from forgery_ray.sources.inputs import open_files


@pytest.fixture
def small_recipe(tmp_path):
    (tmp_path / "small.yaml").write_text("pretrained: false\npreprocessing: {size: 64}\nbatch_size: 8\n")
    return tmp_path / "small.yaml"


def test_a_submitted_job_trains_from_s3_into_a_bundle_on_s3(head, bucket, dataset, small_recipe, tmp_path):
    upload(dataset.parent / "images", f"{bucket}/data")
    storage.write_bytes(f"{bucket}/data/splice/broken.jpg", b"<html>")
    upload(write_bundle(tmp_path / "bundle", ["splice", "copy_move"]), f"{bucket}/bundle")
    neighbour = load_model(f"{bucket}/bundle", "copy_move")
    options = [
        "--detector",
        "splice",
        "--recipe",
        small_recipe,
        "--workers",
        "2",
        "--epochs",
        "1",
        "--overwrite",
        "--held-out",
        f"{bucket}/held-out.csv",
    ]
    job = submit(head, "jobs/train.py", f"{bucket}/data", f"{bucket}/bundle", *options)
    assert job.returncode == 0, job.stdout + job.stderr

    model = load_model(f"{bucket}/bundle", "splice")
    data = model.card.training["data"]
    assert (data["left_out"], data["unreadable"]) == (
        {"copy_move": 8, "ai_generated": 8},
        {"not_an_image": 1},
    )
    assert model.card.results["validation"]["samples"] == sum(data["splits"]["validation"].values())
    assert (model.card.training["workers"], model.card.thresholds.flag) == (2, None)
    assert load_network(model).head[0].in_features == 1280
    assert load_model(f"{bucket}/bundle", "copy_move") == neighbour
    names = [uri.removeprefix(f"{bucket}/bundle/") for uri in storage.walk(f"{bucket}/bundle")]
    assert len([name for name in names if not name.startswith("curves/")]) == 4
    assert ("curves/splice.png" in names, sum("tfevents" in name for name in names)) == (True, 1)
    assert "Metadata-only accuracy: " in job.stdout
    held_out = list(open_files(f"{bucket}/held-out.csv", ""))
    assert len(held_out) == model.card.results["validation"]["samples"]
