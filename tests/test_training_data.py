from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import paper_recipe

from forgery_ray import JobFailed, UsageError
from forgery_ray.labels import LABELS
from forgery_ray.training.batches import Step, make_batch, measuring_steps, training_steps
from forgery_ray.training.examples import Example, Inspection, Labels, readable_examples, select_examples
from forgery_ray.training.recipe import Samples, Split, load_recipe
from forgery_ray.training.splits import oversampled, split_examples


def examples(count, forged_every=2):
    return [Example(f"{n}.jpg", n % forged_every == 0) for n in range(count)]


@pytest.mark.parametrize(
    ("detector", "positives"),
    [
        ("splice", {"splice", "tampered"}),
        ("copy_move", {"copy_move", "tampered"}),
        ("ai_generated", {"ai_generated"}),
    ],
)
def test_other_forgeries_are_left_out_not_called_authentic(detector, positives):
    chosen, left_out = select_examples(
        [{"uri": label, "label": label} for label in (*LABELS, None)], Labels.of(detector, Samples())
    )
    assert {e.uri for e in chosen if e.forged} == positives
    assert {e.uri for e in chosen if not e.forged} == {"authentic"}
    assert left_out == Counter({*LABELS, "unlabelled"} - positives - {"authentic"})


@given(
    st.lists(st.tuples(st.booleans(), st.none() | st.sampled_from("abcdefgh"), st.integers(0, 40))),
    st.integers(0),
)
def test_no_group_or_file_is_split_and_nothing_is_lost(rows, seed):
    given = examples(20) + [
        Example(f"x{n}", forged, group, f"#{file}") for n, (forged, group, file) in enumerate(rows)
    ]
    splits = split_examples(given, Split(validation=0.15, test=0.15), seed)
    assert Counter(e for part in splits for e in part) == Counter(given)
    homes = Counter(key for part in splits for key in {k for e in part for k in (e.group, e.sha256) if k})
    assert set(homes.values()) <= {1}


def test_splits_are_stratified_at_the_recipes_shares():
    splits = split_examples(examples(1000, forged_every=5), load_recipe("paper", "ai_generated").split, 1)
    assert [len(part) for part in splits] == pytest.approx([700, 150, 150], abs=2)
    assert [sum(e.forged for e in part) for part in splits] == pytest.approx([140, 30, 30], abs=1)


def test_one_group_can_be_split_only_on_request():
    one_scene = [e._replace(group="scene") for e in examples(20)]
    with pytest.raises(UsageError, match="too few images or groups"):
        split_examples(one_scene, Split(validation=0.2), 0)
    assert len(split_examples(one_scene, Split(validation=0.2, keep_groups=False), 0).validation) == 4


def test_oversampling_balances_the_classes():
    assert Counter(e.forged for e in oversampled(examples(50, forged_every=5), 0)) == {True: 40, False: 40}


@given(count=st.integers(2, 200), workers=st.integers(1, 20))
def test_workers_take_equal_steps_and_measure_each_example_once(count, workers):
    recipe, given = paper_recipe("copy_move"), examples(count)
    plans = [training_steps(given, recipe, 0, rank, workers) for rank in range(workers)]
    assert len({len(plan) for plan in plans}) == 1
    assert min(len(step.examples) for plan in plans for step in plan) >= 2
    assert {e for plan in plans for step in plan for e in step.examples} == set(given)
    steps = [step for rank in range(workers) for step in measuring_steps(given, recipe, rank, workers)]
    assert Counter(e for step in steps for e in step.examples) == Counter(given)


@pytest.mark.parametrize("detector", ["splice", "copy_move", "ai_generated"])
def test_only_training_batches_are_augmented(dataset, detector):
    def squares(seed, is_training):
        step = Step([Example(str(dataset.parent / "images/splice/0.jpg"), True)], (seed,), is_training)
        return make_batch(paper_recipe(detector), step)["input0"]

    assert np.array_equal(squares(1, False), squares(2, False))
    assert np.array_equal(squares(1, True), squares(1, True))
    assert not np.array_equal(squares(1, True), squares(2, True))


def test_a_recipe_file_changes_only_what_it_names(tmp_path):
    (tmp_path / "r.yaml").write_text("learning_rate: 5e-4\narchitecture: {options: {pooling: max}}\n")
    recipe = load_recipe(str(tmp_path / "r.yaml"), "copy_move", epochs=3)
    assert (recipe.learning_rate, recipe.epochs, recipe.split.validation) == (0.0005, 3, 0.3)
    assert recipe.architecture.options == {"pooling": "max", "dropout": 0}


@pytest.mark.parametrize("seed", range(8))
def test_a_dominant_group_goes_to_training(seed):
    given = [e._replace(group=str(min(n // 10, 3))) for n, e in enumerate(examples(100))]
    assert len(split_examples(given, Split(validation=0.15, test=0.15), seed).train) == 70


def test_group_names_are_trimmed_and_may_be_missing():
    items = [
        {"uri": "a", "label": "authentic", "group": group} for group in ("x ", " x", " ", float("nan"), 7)
    ]
    chosen, _ = select_examples(items, Labels.of("splice", Samples()))
    assert [e.group for e in chosen] == ["x", "x", None, None, "7"]


def test_a_failing_store_stops_training_and_does_not_shrink_the_data():
    with pytest.raises(JobFailed, match="store failed"):
        readable_examples(examples(2), [Inspection("a", ""), Inspection("", "storage_error")])


def test_the_datas_own_splits_are_kept():
    def items(*folders):
        return [
            {"uri": f"{f}{n}", "label": LABELS[n % 2], "shard": f"set/{f}"}
            for f in folders
            for n in range(20)
        ]

    def sizes(*folders):
        chosen = select_examples(items(*folders), Labels.of("splice", Samples()))[0]
        return [Counter(e.split for e in part) for part in split_examples(chosen, Split(validation=0.2), 0)]

    assert sizes("Train", "val", "test") == [{"train": 20}, {"validation": 20}, {"test": 20}]
    assert sizes("train", "test") == [{"train": 16}, {"train": 4}, {"test": 20}]
    with pytest.raises(UsageError, match="20 images are in none"):
        sizes("train", "test", "other")


def test_a_recipe_can_take_every_forgery_as_positive():
    assert Labels.of("splice", Samples(positives=["splice", "copy_move"])).forged == ("splice", "copy_move")
