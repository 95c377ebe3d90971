import hashlib
import json
import shutil

import pyarrow.parquet as pq
import pytest
from commands import command, run, submit
from making import PER_LABEL, encoded, photo, upload
from runs import rows_of
from sklearn.metrics import roc_auc_score

from forgery_ray import storage
from forgery_ray.detectors.bundle import load_models
from forgery_ray.detectors.panel import Panel
from forgery_ray.images.decode import decode
from forgery_ray.labels import DETECTORS
from forgery_ray.runs.rows import SCHEMA, output_names


def test_a_submitted_job_screens_a_manifest_from_s3_to_s3(head, bucket, dataset, bundle, tmp_path):
    upload(dataset.parent, f"{bucket}/data")
    upload(bundle, f"{bucket}/bundle")
    job = submit(
        head, "jobs/screen.py", f"{bucket}/data/manifest.csv", f"{bucket}/out", "--models", f"{bucket}/bundle"
    )
    assert job.returncode == 0, job.stdout + job.stderr
    for uri in storage.walk(f"{bucket}/out"):
        storage.write_bytes(uri.replace(f"{bucket}/out", str(tmp_path)), storage.read_bytes(uri))

    rows = rows_of(tmp_path)
    assert sorted(row["upload_id"] for row in rows) == [f"{n:03}" for n in range(sum(PER_LABEL.values()))]
    assert list(rows[0]) == [*SCHEMA.names, "group", "upload_id"]
    assert {(row["status"], row["width"], row["height"], row["format"]) for row in rows} == {
        ("ok", 320, 240, "JPEG")
    }
    assert {row["verdict"] for row in rows} == {"pass", "review"}
    panel = Panel.in_torch(load_models(str(bundle)), "cpu")
    for row in rows[::5]:
        content = storage.read_bytes(row["uri"])
        (expected,) = panel.judge([panel.look(decode(content)[0])])
        scores = [row[f"{detector}_score"] for detector in DETECTORS]
        assert scores == pytest.approx([expected[detector].score for detector in DETECTORS], abs=0.03)
        assert (row["forgery_score"], row["sha256"]) == (max(scores), hashlib.sha256(content).hexdigest())

    summary, metrics = (json.loads((tmp_path / name).read_text()) for name in ("run.json", "metrics.json"))
    assert (summary["complete"], summary["counts"]["status"]) == (True, {"ok": len(rows), "error": 0})
    assert summary["runtimes"][0]["engine"] == "openvino"
    assert {row["model_version"] for row in rows} == {summary["model_version"]}
    auc = roc_auc_score([row["label"] != "authentic" for row in rows], [row["forgery_score"] for row in rows])
    assert metrics["overall"]["combined"]["roc_auc"] == auc
    assert list(metrics["shards"]) == ["a", "b"]
    twin = pq.read_table(tmp_path / "metrics.parquet").to_pylist()
    assert [row["roc_auc"] for row in twin if (row["shard"], row["detector"]) == (None, "combined")] == [auc]


def test_bad_images_get_rows_and_overwrite_starts_anew(head, bundle, tmp_path):
    good = encoded(photo(0), "JPEG")
    files = {"_DSC1.JPG": good, "png.jpg": encoded(photo(1)), "half.jpg": good[:4000], "page.jpg": b"<html>"}
    for name, content in files.items():
        storage.write_bytes(str(tmp_path / name), content)
    (tmp_path / "gone.jpg").symlink_to("nowhere")
    screen = command("screen", tmp_path, tmp_path / "out", "--models", bundle, "--detectors", "copy_move")
    assert run(screen, head.variables).returncode == 0
    rows = rows_of(tmp_path / "out")
    assert [(row["error_code"], row["format"], row["verdict"] is None) for row in rows] == [
        (None, "JPEG", False),
        ("not_found", None, True),
        ("corrupt", None, True),
        ("not_an_image", None, True),
        (None, "PNG", False),
    ]
    assert (rows[0]["splice_score"], rows[0]["forgery_score"]) == (None, rows[0]["copy_move_score"])
    assert not (tmp_path / "out/metrics.json").exists()

    again = run(screen, head.variables)
    assert (again.returncode, "Inputs: 1 replaced, 4 unchanged." in again.stdout) == (0, True)
    for name in ("_DSC1.JPG", "png.jpg"):
        shutil.move(tmp_path / name, tmp_path / "out")
    nothing_scored = run([*screen, "--overwrite"], head.variables)
    assert (nothing_scored.returncode, "No image could be scored" in nothing_scored.stderr) == (1, True)
    assert len(rows_of(tmp_path / "out")) == 3
    assert (tmp_path / "out/png.jpg").exists()
    assert not json.loads((tmp_path / "out/run.json").read_text())["complete"]


def test_a_manifest_column_never_replaces_one_of_ours():
    assert output_names(["uri", "verdict", "input_verdict"]) == [
        "uri",
        "input_input_verdict",
        "input_verdict",
    ]
