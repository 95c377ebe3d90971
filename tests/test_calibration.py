import json
import shutil

import numpy as np
import pyarrow as pa
import pytest
from runs import rows_of
from scipy.special import expit
from typer.testing import CliRunner

import forgery_ray
from forgery_ray import storage
from forgery_ray.calibration.thresholds import images_needed, rate_of, thresholds_after, turns_allowed
from forgery_ray.cli import app
from forgery_ray.detectors.bundle import load_models
from forgery_ray.detectors.card import Calibration
from forgery_ray.detectors.verdict import verdict
from forgery_ray.labels import DETECTORS
from forgery_ray.runs.output import RunOutput, as_parquet
from forgery_ray.runs.rows import SCHEMA
from forgery_ray.runs.summary import DetectorSummary, RunSummary


def authentic_logits(rng, count):
    """Three related detectors on very different scales."""
    return (rng.normal(size=(3, count)) + rng.normal(size=count)) * [[0.2], [1], [3]]


def write_run(folder, bundle, authentic=2000, copies=1):
    logits = authentic_logits(np.random.default_rng(0), authentic + 100)
    logits[0, authentic:] += 1
    cards = [model.card for model in load_models(str(bundle))]
    rows = []
    for number, column in enumerate(logits.T):
        scores = {
            f"{c.detector}_score": (c.calibration or Calibration()).score(column[n])
            for n, c in enumerate(cards)
        }
        label = "authentic" if number < authentic else "splice"
        rows += [
            {"sha256": str(number), "label": label, "forgery_score": max(scores.values()), **scores}
        ] * copies
    detectors = {
        card.detector: DetectorSummary(
            bundle=str(bundle),
            architecture=card.architecture.name,
            weights_sha256=card.weights.sha256,
            calibration=card.calibration,
            thresholds=card.thresholds,
        )
        for card in cards
    }
    output = RunOutput(str(folder))
    summary = RunSummary(complete=True, settings={}, model_version="now", detectors=detectors)
    rows = [row | {"model_version": "now"} for row in rows]
    rows.append(rows[0] | {"sha256": "other", "model_version": "before"})
    storage.write_bytes(output.summary_uri, summary.model_dump_json().encode())
    storage.write_bytes(output.part_uri(0), as_parquet([pa.Table.from_pylist(rows, SCHEMA)]))
    return folder


def test_the_interval_holds_the_rate_on_new_images_as_often_as_it_says():
    rng, turns = np.random.default_rng(1), turns_allowed(0.05, 400)
    new, promised = authentic_logits(rng, 20_000), rate_of(turns, 400)
    rates = np.array(
        [
            (new >= thresholds_after(turns, authentic_logits(rng, 400))[:, None]).any(0).mean()
            for _ in range(300)
        ]
    )
    assert np.mean(rates <= 0.05) >= 0.93
    assert np.mean((promised.low <= rates) & (rates <= promised.high)) == pytest.approx(0.9, abs=0.06)
    assert rates.mean() == pytest.approx(promised.expected, rel=0.12)


def test_one_detector_needs_the_textbook_299_images_for_one_percent():
    assert images_needed(0.01, 1) == 299
    assert [turns_allowed(0.01, images_needed(0.01, 3) + step) for step in (-1, 0)] == [2, 3]


def test_a_score_at_its_limit_stays_below_its_threshold():
    scale = Calibration(slope=2)
    assert scale.score(1000) < scale.threshold(30) < 1


def test_calibrate_creates_a_bundle_that_keeps_the_rate(bundle, tmp_path):
    run = write_run(tmp_path / "run", bundle)
    result = CliRunner().invoke(
        app, ["calibrate", str(run), str(tmp_path / "new"), "--false-alarm-rate", "0.02"]
    )
    assert (result.exit_code, "confidence interval" in result.output) == (0, True), result.output
    cards = {model.card.detector: model.card for model in load_models(str(tmp_path / "new"))}
    verdicts = [
        verdict({name: cards[name].calibration.score(column[n]) for n, name in enumerate(DETECTORS)}, cards)
        for column in authentic_logits(np.random.default_rng(2), 20_000).T
    ]
    assert 0.008 < verdicts.count("flag") / len(verdicts) <= 0.02
    assert 0.03 < 1 - verdicts.count("pass") / len(verdicts) <= 0.05
    assert cards["splice"].calibration.score(0.5) == pytest.approx(0.5, abs=0.1)
    assert cards["copy_move"].calibration.score(1) == pytest.approx(expit(1))

    again = forgery_ray.calibrate(
        write_run(tmp_path / "again", tmp_path / "new"), tmp_path / "new", false_alarm_rate=0.02
    )
    assert [card.thresholds.flag for card in again] == pytest.approx(
        [card.thresholds.flag for card in cards.values()]
    )


def test_copies_of_a_file_do_not_make_up_for_too_few_images(bundle, tmp_path):
    with pytest.raises(forgery_ray.UsageError, match=r"needs 628 .* has 200"):
        forgery_ray.calibrate(write_run(tmp_path / "run", bundle, authentic=200, copies=5), tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_a_bundle_with_other_weights_is_refused(bundle, tmp_path):
    run = write_run(tmp_path / "run", bundle)
    summary = json.loads((run / "run.json").read_text())
    summary["detectors"]["ai_generated"]["weights_sha256"] = "0" * 64
    (run / "run.json").write_text(json.dumps(summary))
    other = shutil.copytree(bundle, tmp_path / "other")
    with pytest.raises(forgery_ray.UsageError, match="other ai_generated weights"):
        forgery_ray.calibrate(run, other)
    assert (other / "splice.json").read_bytes() == (bundle / "splice.json").read_bytes()


def test_a_review_queue_sets_the_thresholds_of_the_traffic_that_it_came_from(bundle, tmp_path, caplog):
    expected = forgery_ray.calibrate(write_run(tmp_path / "labelled", bundle), tmp_path / "expected")
    rows = [row | {"uri": f"/{row['sha256']}"} for row in rows_of(write_run(tmp_path / "traffic", bundle))]
    highest = sorted(rows, key=lambda row: -row["forgery_score"])[:700]
    queue = [row for row in rows if row["label"] == "splice" or row in highest]
    unlabelled = pa.Table.from_pylist([row | {"label": None} for row in rows], SCHEMA)
    storage.write_bytes(RunOutput(str(tmp_path / "traffic")).part_uri(0), as_parquet([unlabelled]))
    lines = (f"{row['uri']},{row['label']},{tmp_path / 'traffic'}\n" for row in queue)
    (tmp_path / "decisions.csv").write_text(f"uri,label,from_queue_of\n{''.join(lines)}")

    def levels(cards):
        return [card.calibration.logits(card.thresholds.flag) for card in cards]

    assert levels(forgery_ray.calibrate(tmp_path / "decisions.csv", tmp_path / "new")) == pytest.approx(
        levels(expected)
    )
    (tmp_path / "one.csv").write_text(f"uri,label\n{queue[0]['uri']},splice\n")
    caplog.clear()
    cards = forgery_ray.calibrate(tmp_path / "traffic", tmp_path / "few", decisions=tmp_path / "one.csv")
    assert (cards[0].calibration.basis["assumed_authentic"], "undecided" in caplog.text) == (2099, True)
    shutil.rmtree(tmp_path / "traffic")
    with pytest.raises(forgery_ray.UsageError, match="no random sample"):
        forgery_ray.calibrate(tmp_path / "decisions.csv", tmp_path / "other")
