import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import encoded, photo, write_files
from PIL import Image
from runs import outcomes, rows_of
from sklearn import metrics
from typer.testing import CliRunner

import forgery_ray
from forgery_ray import UsageError
from forgery_ray.cli import app
from forgery_ray.evaluation import bootstrap
from forgery_ray.evaluation.pixels import LEVELS, pixel_counts, pixel_figures
from forgery_ray.images.alterations import altered
from forgery_ray.images.masks import read_mask
from forgery_ray.images.picture import Picture
from forgery_ray.settings import ScreenSettings


@given(seed=st.integers(0, 999), count=st.integers(4, 400))
def test_rank_figures_agree_with_scikit_learn(seed, count):
    rng = np.random.default_rng(seed)
    forged = np.arange(count) % 2 == 0
    scores = (rng.normal(size=count) + forged).round(1)
    found = bootstrap.estimates(forged, scores, scores > 0, forged)
    alarms, recall, _ = metrics.roc_curve(forged, scores, drop_intermediate=False)
    expected = [metrics.roc_auc_score(forged, scores), np.mean(forged == (scores > 0))]
    expected += [recall[alarms <= rate].max() for rate in (0.001, 0.01)]
    assert [each.value for each in found.values()] == pytest.approx(expected)
    assert found["roc_auc"].low is None


def test_copies_of_a_scene_do_not_narrow_the_interval():
    forged = np.arange(60) % 2 == 0
    scores = np.random.default_rng(0).normal(size=60) + forged

    def width(copies, groups):
        own = np.repeat(scores, copies)
        found = bootstrap.estimates(np.repeat(forged, copies), own, own > 0, groups)["roc_auc"]
        assert found.low < found.value < found.high
        return found.high - found.low

    assert width(16, np.repeat(np.arange(60), 16)) == pytest.approx(width(1, np.arange(60)))
    assert width(16, np.arange(960)) == pytest.approx(width(1, np.arange(60)) / 4, rel=0.2)


@given(seed=st.integers(0, 999))
def test_pixel_figures_from_counts_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    masks = [np.arange(200) < rng.integers(1, 150) for _ in range(3)]
    heats = [(rng.integers(0, LEVELS - 10, 200) + 10 * mask + 0.5) / LEVELS for mask in masks]
    counts = [pixel_counts(heat, mask) for heat, mask in zip(heats, masks, strict=True)]
    found = pixel_figures(*(np.array([own[name] for own in counts]) for name in ("inside", "outside")))
    each = [
        (
            metrics.f1_score(m, h >= 0.5),
            metrics.jaccard_score(m, h >= 0.5),
            metrics.average_precision_score(m, h),
        )
        for h, m in zip(heats, masks, strict=True)
    ]
    assert [found[name] for name in ("f1", "iou", "map")] == pytest.approx(np.mean(each, 0))


@pytest.mark.parametrize(
    ("outside", "inside"), [((0, 0, 0), (255, 255, 255)), ((0, 0, 0), (1, 1, 1)), ((200, 0, 0), (0, 200, 0))]
)
def test_masks_as_datasets_paint_them(outside, inside):
    image = Image.new("RGB", (40, 20), outside)
    image.paste(inside, (0, 0, 10, 20))
    assert read_mask(encoded(image), 80, 41, 10**6).mean(0).tolist() == [1] * 10 + [0] * 30
    assert read_mask(encoded(image), 20, 40, 10**6) is None


@pytest.mark.parametrize(
    ("weak", "strong"),
    [("jpeg:95", "jpeg:20"), ("webp:95", "webp:20"), ("blur:0.5", "blur:3"), ("noise:2", "noise:20")],
)
def test_a_stronger_alteration_changes_more_and_repeats(weak, strong):
    picture = Picture(photo(0))
    first, second, again = (altered(picture, name).pixels.astype(int) for name in (weak, strong, strong))
    assert 0 < np.abs(first - picture.pixels).mean() < np.abs(second - picture.pixels).mean()
    assert np.array_equal(second, again)


def test_strengths_as_people_write_them():
    def read(robustness):
        return ScreenSettings.load(None, input="a", output="b", robustness=robustness).robustness

    for given_as in (
        "JPEG:90, 70,resize:.5",
        ["jpeg:90,70.0", "resize: 0.5"],
        {"jpeg": [90, 70], "resize": 0.5},
    ):
        assert read(given_as) == ["jpeg:90", "jpeg:70", "resize:0.5"]
    for wrong in ("jpeg", "jpeg:0", "gamma:2", "blur:-1", "noise:nan"):
        with pytest.raises(UsageError, match="one of jpeg:1 to 100"):
            read(wrong)


def masked_set(folder):
    """The test bundle calls red forged, and each forgery is red on its left."""
    mask = Image.new("L", (96, 96))
    mask.paste(255, (0, 0, 48, 96))
    files, lines = {"mask.png": encoded(mask)}, ["uri,label,group,mask"]
    for n in range(8):
        blue = photo(n, (96, 96), -50)
        files |= {
            f"a{n}.png": encoded(blue),
            f"f{n}.png": encoded(Image.composite(photo(n, (96, 96), 90), blue, mask)),
        }
        lines += [
            f"a{n}.png,authentic,{n},",
            f"f{n}.png,{'tampered' if n else 'copy_move'},{n},{'mask' if n else 'lost'}.png",
        ]
    return write_files(folder, files | {"manifest.csv": "\n".join(lines).encode()}) / "manifest.csv"


def test_two_runs_with_masks_and_robustness(screen, tmp_path, dataset, small_bundle):
    bundle = shutil.copytree(small_bundle, tmp_path / "bundle")
    card = json.loads((bundle / "copy_move.json").read_text())
    (bundle / "copy_move.json").write_text(json.dumps(card | {"training": {"data": {"name": "a$b$"}}}))
    screen(masked_set(tmp_path / "a$b$"), tmp_path / "one", models=bundle, robustness="noise:100,resize:0.5")
    screen(dataset, tmp_path / "two", models=bundle)
    plain, noisy = rows_of(tmp_path / "one"), rows_of(tmp_path / "one/robustness/noise-100")
    assert all(a["copy_move_score"] != b["copy_move_score"] for a, b in zip(plain, noisy, strict=True))
    (counts,) = plain[-1]["pixel_counts"]
    assert [sum(counts[name]) for name in ("inside", "outside")] == [48 * 96] * 2

    (tmp_path / "a$b$/f1.png").unlink()
    result = CliRunner().invoke(app, ["evaluate", str(tmp_path / "one"), str(tmp_path / "two")])
    assert result.exit_code == 0, result.output
    folder = tmp_path / "one/evaluation"
    document = json.loads((folder / "evaluation.json").read_text())
    first, _, second, combined = document["results"]
    auc = metrics.roc_auc_score(
        [row["label"] != "authentic" for row in plain], [row["copy_move_score"] for row in plain]
    )
    assert (first["roc_auc"], first["groups"], first["positives"]) == (pytest.approx(auc), 8, 8)
    assert (second["positives"], combined["positives"], second["pixels"]) == (12, 28, None)
    assert (first["pixels"]["images"], first["pixels"]["masks_not_counted"]) == (7, 1)
    assert first["pixels"]["map"] > 0.7  # Chance is one half.
    assert [f"{first['roc_auc']:.3f}*", f"{second['roc_auc']:.3f}"] in [
        line.split()[-2:] for line in result.stdout.splitlines()
    ]
    assert {(entry["kind"], entry["strength"]) for entry in document["robustness"]} == {
        ("noise", 100),
        ("resize", 0.5),
    }
    pictures = [*document["pictures"], *(each["gallery"] for each in document["results"])]
    assert (len(pictures), {Image.open(folder / name).format for name in pictures}) == (7, {"PNG"})


def test_a_changed_mask_is_counted_again(screen, tmp_path):
    screen(masked_set(tmp_path), tmp_path / "out")
    assert outcomes(screen(tmp_path / "manifest.csv", tmp_path / "out")) == {"unchanged": 16}
    write_files(tmp_path, {"lost.png": encoded(Image.new("L", (96, 96), 255))})
    assert outcomes(screen(tmp_path / "manifest.csv", tmp_path / "out")) == {"unchanged": 15, "replaced": 1}
    assert sum(rows_of(tmp_path / "out")[8]["pixel_counts"][0]["inside"]) == 96 * 96


def test_a_run_with_one_class_is_refused(screen, tmp_path):
    screen(write_files(tmp_path / "in", {"authentic/a": encoded(photo(0))}), tmp_path / "out")
    with pytest.raises(UsageError, match="needs images labelled authentic, and forged ones"):
        forgery_ray.evaluate(tmp_path / "out")
