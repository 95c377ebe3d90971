from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgery_ray.detectors.card import Thresholds
from forgery_ray.detectors.verdict import forgery_score, verdict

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
