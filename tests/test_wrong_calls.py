"""A wrong call gets one sentence and exit status 2, and touches nothing."""

import json
import shutil

import pytest
from typer.testing import CliRunner

from forgery_ray.cli import app


@pytest.fixture
def refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def snapshot():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    def check(cause, *arguments):
        before = snapshot()
        result = CliRunner().invoke(app, list(map(str, arguments)))
        assert (result.exit_code, len(result.output.splitlines())) == (2, 1), result.output
        assert cause in result.output
        assert snapshot() == before

    return check


def test_unusable_input(refused, tmp_path, bundle):
    (tmp_path / "empty").mkdir()
    (tmp_path / "m.csv").write_text("uri,label\na.jpg,forgd\n")
    refused("missing does not exist", "screen", "missing", "out", "--models", bundle)
    refused("no files under", "screen", "empty", "out", "--models", bundle)
    refused("'forgd'", "screen", "m.csv", "out", "--models", bundle)
    refused("'forgd'", "train", "m.csv", "out", "--detector", "splice")
    refused("another folder", "screen", ".", ".", "--models", bundle)
    refused("only local paths and s3://", "screen", "gs://photos", "out")


def test_missing_buckets(refused, bucket, dataset, bundle):
    refused("NoSuchBucket", "screen", "s3://absent/photos/", "out", "--models", bundle)
    refused("NoSuchBucket", "screen", dataset, "s3://absent/out", "--models", bundle)
    refused("no files under", "screen", f"{bucket}/photos", "out", "--models", bundle)


def test_wrong_settings(refused, tmp_path, dataset):
    (tmp_path / "c.yaml").write_text("Max-Eror-Rate: 0.1\n")
    (tmp_path / "broken.yaml").write_text("workers: [\n")
    refused("did you mean `max_error_rate`", "screen", dataset, "out", "--config", "c.yaml")
    refused("not valid YAML", "screen", dataset, "out", "--config", "broken.yaml")
    refused("`workers` is 0", "screen", dataset, "out", "--workers", "0")
    refused("'splise'", "screen", dataset, "out", "--detectors", "copy_move,splise")
    refused("`output` is required", "screen", dataset)
    refused("`detector` is required", "train", dataset, "out")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("base: papre", "'papre'"),
        ("learning_rate: -1", "`learning_rate` is -1"),
        ("architecture: {options: {pooling: median}}", "pooling should be"),
        ("frozen: [{modules: [trunk]}]", "trunk"),
        ("base: default\nplateau: {watch: loss, factor: 0.5, patience: 1}", "cannot be combined"),
        ("base: default\naugmentation: {mirror: true}", "only for whole_images"),
        ("base: paper\nsamples: {per_image: 4}", "must be 1"),
    ],
)
def test_wrong_recipes(refused, tmp_path, dataset, text, cause):
    (tmp_path / "r.yaml").write_text(text)
    refused(cause, "train", dataset, "out", "--detector", "copy_move", "--recipe", "r.yaml")


def test_a_missing_class(refused, tmp_path):
    (tmp_path / "m.csv").write_text("uri,label\na.jpg,authentic\nb.jpg,splice\n")
    refused(
        "no image labelled ai_generated",
        "train",
        "m.csv",
        "out",
        "--detector",
        "ai_generated",
        "--recipe",
        "paper",
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2}, "newer forgery-ray"),
        ({"detector": "splice"}, "describes the splice detector"),
        ({"thresholds": {"flag": 0.9}}, "no calibration"),
        ({"architecture": {"name": "four_block_cnn"}}, "do not fit"),
        ({"weights": {"file": "../x.safetensors", "sha256": ""}}, "weights.file"),
        ({"weights": {"file": "gone.safetensors", "sha256": ""}}, "does not exist"),
        ("card", "not JSON"),
        ("weights", "checksum"),
    ],
)
def test_a_damaged_bundle(refused, tmp_path, dataset, bundle, change, cause):
    (tmp_path / "b").mkdir()
    files = {"card": bundle / "copy_move.json", "weights": next(bundle.glob("copy_move*.safetensors"))}
    for path in files.values():
        shutil.copy(path, tmp_path / "b")
    if isinstance(change, str):
        (tmp_path / "b" / files[change].name).write_bytes(files[change].read_bytes()[:100])
    else:
        (tmp_path / "b/copy_move.json").write_text(json.dumps(json.loads(files["card"].read_text()) | change))
    refused(cause, "screen", dataset, "out", "--models", "b", "--detectors", "copy_move")


def test_a_folder_that_is_no_bundle(refused, dataset):
    refused("not a bundle", "screen", dataset, "out", "--models", "missing")


@pytest.mark.parametrize("name", ["run.json", "metrics.json", "verdicts/mine.parquet", "verdicts"])
def test_a_users_files_are_never_replaced(refused, tmp_path, dataset, bundle, name):
    (tmp_path / "out" / name).parent.mkdir(parents=True)
    (tmp_path / "out" / name).write_text("{}")
    refused(name, "screen", dataset, "out", "--models", bundle, "--overwrite")
    refused("holds other files", "demo", "out")


def test_replacing_a_detector_needs_overwrite(refused, tmp_path, dataset):
    (tmp_path / "splice.json").write_text("{}")
    refused("--overwrite", "train", dataset, ".", "--detector", "splice")


def test_a_run_never_replaces_its_own_input(refused, tmp_path):
    (tmp_path / "out/verdicts").mkdir(parents=True)
    (tmp_path / "out/verdicts/part.parquet").touch()
    refused("part of the output", "screen", "out/verdicts/part.parquet", "out", "--overwrite")


def test_a_wrong_environment_or_path(refused, tmp_path, dataset, monkeypatch):
    (tmp_path / "c.yaml").write_text("output: 2027-02-30\n")
    refused("not valid YAML", "screen", dataset, "--config", "c.yaml")
    refused("does not exist", "screen", "~nobody-here", "out")
    refused("too long", "screen", dataset, "x" * 300)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "localhost:9")
    refused("AWS settings", "screen", "s3://bucket/photos", "out")
    monkeypatch.setenv("RAY_ADDRESS", "http://127.0.0.1:9")
    refused("HOST:PORT", "train", dataset, "out", "--detector", "copy_move", "--recipe", "paper")
