import csv
import json
from dataclasses import replace

import pytest
import yaml
from commands import command, run
from making import paper_recipe
from scipy import stats

from forgery_ray import UsageError
from forgery_ray.detectors.bundle import load_model
from forgery_ray.settings import StudySettings
from forgery_ray.studies.plan import Run, read_study
from forgery_ray.studies.statistics import FIGURES, summarise
from forgery_ray.studies.trial import Trial
from forgery_ray.training.dataset import Dataset
from forgery_ray.training.examples import Labels, inspect
from forgery_ray.training.state import Identity
from infra.servers import ROOT, running, wait_until


def runs_of(path):
    return read_study(StudySettings(file=path, output="out"))[2]


def test_the_shipped_studies_are_the_papers():
    copy_move, splice, generated = (
        runs_of(ROOT / f"studies/{n}-paper.yaml") for n in ("copy-move", "splice", "generated")
    )
    assert len(copy_move) == 3 * 6 * 9 * 3
    assert {run.recipe.seed for run in copy_move} == {123, 124, 125}
    assert {(run.recipe.learning_rate, run.recipe.loss.l2) for run in copy_move} == {
        (r, l2) for r in (1e-3, 5e-4) for l2 in (0, 5e-4)
    }
    assert [(run.recipe.split.keep_groups, run.recipe.samples.alteration) for run in splice][:2] == [
        (False, None),
        (True, "jpeg:75"),
    ]
    assert {run.recipe.architecture.name for run in generated} == {"four_block_cnn", "regional_ensemble"}


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        ({"loss.l3": [1]}, "`loss.l3` is unknown"),
        ({"epochs": []}, "a value on every axis"),
        ({"seed": list(range(4000))}, "the limit"),
    ],
)
def test_a_wrong_study_names_its_fault(tmp_path, grid, cause):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump({"detector": "copy_move", "data": "d", "grid": grid}))
    with pytest.raises(UsageError, match=cause):
        runs_of(tmp_path / "s.yaml")


def test_means_deviations_and_paired_tests():
    values = {"a": [0.5, 0.6, 0.7], "b": [0.52, 0.63, 0.74], "c": [0.9, 0.4, None], "same": [0.5, 0.6, 0.7]}
    runs = [Run({"data": "d", "x": name}, n, None) for name in values for n in range(3)]
    results = [
        {"held_out": dict.fromkeys(FIGURES, v)} if v else {"failure": ""}
        for own in values.values()
        for v in own
    ]
    means, tests = summarise(runs, results)
    assert [means[0][name] for name in ("accuracy_mean", "accuracy_std", "repeats")] == pytest.approx(
        [0.6, 0.1, 3]
    )
    found = {(test["x"], test["against"]): test for test in tests if test["figure"] == "auc"}
    expected = stats.ttest_rel(values["b"], values["a"])
    assert [found["a", "b"][name] for name in ("t", "p", "p_holm")] == pytest.approx(
        [*expected, 5 * expected.pvalue]
    )
    assert (found["a", "c"]["pairs"], found["a", "same"]["p"], len(found)) == (2, None, 6)


def test_a_trial_keeps_its_longest_run_and_never_measures_what_it_saw(dataset, tmp_path):
    recipe = paper_recipe("copy_move", size=64)
    data = Dataset.listed(str(dataset), "", {}, Labels.of("copy_move", recipe.samples))
    data = data.inspected(lambda examples: inspect([example.uri for example in examples]))
    other = replace(data, examples=[*data.examples, data.examples[0]._replace(sha256="new")])
    trial = Trial(str(tmp_path), "copy_move", recipe, Identity.of(recipe, ""), "auto")
    for stop in (2, 1):
        trial.run([stop], data, {"other": other}, threads=2, on_gpu=False)
    assert len(load_model(str(tmp_path), "copy_move").card.training["history"]) == 2
    assert json.loads((tmp_path / "result-1.json").read_text())["other_data"]["other"]["samples"] == 1


def test_a_killed_study_resumes_and_trains_nothing_twice(head, dataset, tmp_path):
    study = {
        "detector": "copy_move",
        "data": str(dataset),
        "recipe": {"preprocessing": {"size": 64}, "batch_size": 8},
        "grid": {"epochs": [1, 3], "learning_rate": [1e-3, 1e-5, 1e30]},
        "repeats": 2,
    }
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(study))
    start, out = command("study", tmp_path / "s.yaml", tmp_path / "out"), tmp_path / "out"
    with running(start, head.variables) as job:
        wait_until(lambda: any(out.glob("trials/*/result-3.json")), job)
    done = {path: path.stat().st_mtime_ns for path in out.glob("trials/*/result-*.json")}
    assert len(done) < 12
    finished = run(start, head.variables)
    assert (finished.returncode, "4 runs failed" in finished.stderr) == (0, True), finished.stderr
    assert {path: path.stat().st_mtime_ns for path in done} == done

    with (out / "results.csv").open() as file:
        assert [row["repeats"] for row in csv.DictReader(file)] == ["2", "2", "0"] * 2
    short, *_, long = (
        r
        for r in json.loads((out / "results.json").read_text())["runs"]
        if r["cell"]["learning_rate"] == "0.001" and not r["repeat"]
    )
    history = load_model(str(out / long["trial"]), "copy_move").card.training["history"]
    assert (short["trial"], short["held_out"], long["held_out"]) == (
        long["trial"],
        history[0]["validation"],
        history[2]["validation"],
    )
    assert "paired t-tests" in finished.stdout
