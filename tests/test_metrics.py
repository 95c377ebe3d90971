import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from forgery_ray.detectors.card import Thresholds
from forgery_ray.evaluation.metrics import as_document, as_table, measure
from forgery_ray.labels import LABELS
from forgery_ray.runs.rows import SCHEMA
from forgery_ray.runs.summary import Counts, Inputs, failure_of


def row(label, score, shard="a", status="ok"):
    return {"label": label, "shard": shard, "status": status, "splice_score": score, "forgery_score": score}


def document(rows, **thresholds):
    entries = measure(pa.Table.from_pylist(rows, SCHEMA), {"splice": Thresholds(**thresholds)})
    assert len(as_table(entries)) == len(entries)
    return as_document(entries)


def test_errors_and_abstentions_rank_below_a_score_of_zero():
    rows = [
        row("authentic", 0.0),
        row("splice", None),
        row("splice", None, status="error"),
        row("splice", 0.5),
    ]
    figures = document([*rows, row("copy_move", 0.9)], flag=0.8)["overall"]
    assert figures["splice"]["confusion_matrix"] == {"tn": 1, "fp": 0, "fn": 2, "tp": 1}
    assert figures["splice"]["roc_auc"] == pytest.approx(1 / 3)
    assert (figures["splice"]["errors"], figures["splice"]["abstentions"]) == (1, 1)
    assert (figures["combined"]["positives"], figures["combined"]["flag_recall"]) == (4, 0.25)


def test_figures_that_need_an_absent_class_are_null():
    figures = document([row("authentic", 0.7), row("authentic", 0.1)])["overall"]["splice"]
    assert figures["specificity"] == 0.5
    assert [figures[name] for name in ("recall", "roc_auc", "average_precision")] == [None] * 3


@given(st.lists(st.builds(row, st.sampled_from(LABELS), st.none() | st.floats(0, 1), st.sampled_from("ab"))))
def test_every_shard_equals_scikit_learn(rows):
    rows += [row(label, 0.3, shard) for label in ("authentic", "splice") for shard in "ab"]
    found = document(rows)
    for shards, figures in (("ab", found["overall"]), *found["shards"].items()):
        own = [one for one in rows if one["shard"] in shards and one["label"] in ("authentic", "splice")]
        truth = [one["label"] == "splice" for one in own]
        scores = [-1 if one["splice_score"] is None else one["splice_score"] for one in own]
        raised = [score >= figures["splice"]["threshold"] for score in scores]
        expected = {
            "accuracy": reference.accuracy_score(truth, raised),
            "precision": reference.precision_score(truth, raised, zero_division=0),
            "recall": reference.recall_score(truth, raised),
            "f1": reference.f1_score(truth, raised),
            "specificity": reference.recall_score(truth, raised, pos_label=False),
            "roc_auc": reference.roc_auc_score(truth, scores),
            "average_precision": reference.average_precision_score(truth, scores),
        }
        assert {name: figures["splice"][name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("ok", "code", "errors", "fails"),
    [
        (0, "corrupt", 1, True),
        (1, "not_found", 9, False),
        (189, "not_found", 10, True),
        (190, "not_found", 10, False),
        (1, "corrupt", 50, False),
    ],
)
def test_when_a_finished_run_has_failed(ok, code, errors, fails):
    rows = [{"status": "ok"}] * ok + [{"status": "error", "error_code": code}] * errors
    inputs = Inputs(
        listed=len(rows), new=len(rows), fetch_errors={code: errors} if code == "not_found" else {}
    )
    assert bool(failure_of(Counts.of(pa.Table.from_pylist(rows, SCHEMA)), inputs, 0.05)) == fails


def test_a_run_whose_rows_do_not_match_its_inputs_has_failed():
    counts = Counts.of(pa.Table.from_pylist([{"status": "ok"}] * 3, SCHEMA))
    assert failure_of(counts, Inputs(listed=2, new=2, gone=1), 0.05) is None
    assert "do not match" in failure_of(counts, Inputs(listed=2, new=2), 0.05)
