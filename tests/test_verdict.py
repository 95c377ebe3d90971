from dataclasses import astuple
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgery_ray.detectors.base import Finding
from forgery_ray.detectors.card import Thresholds
from forgery_ray.detectors.panel import Result
from forgery_ray.detectors.verdict import REASONS, forgery_score, judgement, verdict
from forgery_ray.images.provenance import ABSENT, Credentials

THOUSANDTHS = st.integers(1, 999).map(lambda count: count / 1000)


def cards(**reviews):
    return {name: SimpleNamespace(thresholds=Thresholds(review=at)) for name, at in reviews.items()}


def test_a_detector_below_its_threshold_does_not_outrank_one_above_its_own():
    own = cards(splice=0.9, copy_move=0.25)
    assert forgery_score({"splice": 0.8, "copy_move": 0.5}, own) == pytest.approx(0.75)
    assert forgery_score({}, own) is None


@given(
    st.dictionaries(st.sampled_from(["splice", "copy_move"]), THOUSANDTHS, min_size=1),
    THOUSANDTHS,
    THOUSANDTHS,
)
def test_the_combined_score_reaches_a_half_exactly_when_an_image_is_raised(scores, splice, copy_move):
    own = cards(splice=splice, copy_move=copy_move)
    assert (forgery_score(scores, own) >= 0.5) == (verdict(scores, own) != "pass")


def test_the_reason_and_regions_are_those_of_the_detector_that_flags():
    own = cards(splice=0.1) | {"copy_move": SimpleNamespace(thresholds=Thresholds(review=0.5, flag=0.6))}
    results = {
        name: Result(score, Finding(0, regions=((n, n, 9, 9),)), None)
        for n, (name, score) in enumerate({"splice": 0.99, "copy_move": 0.6}.items())
    }
    found = judgement(results, own, ABSENT, False)
    assert (found.verdict, found.detector, found.regions) == ("flag", "copy_move", ((1, 1, 9, 9),))
    assert found.reason == f"{REASONS['copy_move']} {REASONS['splice']}"
    assert astuple(judgement({}, own, Credentials("valid", True), False))[:2] == ("flag", None)
