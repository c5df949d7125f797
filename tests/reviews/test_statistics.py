import pytest

from apps.reviews.agreement import Pairing, agreement_of, kappa
from apps.reviews.sampling import Observation, Sample, Stratum
from tests.reviews.simulation import simulate

SUCCESS, FAILURE, UNJUDGED = Stratum


def labels(stratum, successes, failures, chance=0.1):
    return [Observation(stratum, number < successes, chance) for number in range(successes + failures)]


def test_the_interval_covers_the_truth_under_a_generous_judge():
    coverage, width = simulate(100, [(1_000, 0.7, 100)])

    assert coverage >= 0.92
    assert width < 0.2


def test_the_rate_is_each_verdicts_share_times_its_labelled_rate():
    sample = Sample({SUCCESS: 800, FAILURE: 200}, labels(SUCCESS, 15, 5) + labels(FAILURE, 2, 18))

    assert sample.success.value == pytest.approx(0.8 * 0.75 + 0.2 * 0.1)
    assert sample.agreement.value == pytest.approx(0.8 * 0.75 + 0.2 * 0.9)


def test_without_verdicts_the_interval_is_jeffreys():
    found = Sample({UNJUDGED: 10_000}, labels(UNJUDGED, 21, 9)).success

    assert (found.value, found.low, found.high) == pytest.approx((0.7, 0.523, 0.840), abs=0.012)


def test_a_label_that_was_unlikely_to_be_drawn_weighs_more_and_widens_the_interval():
    even = Sample({UNJUDGED: 400}, labels(UNJUDGED, 30, 30)).success
    uneven = Sample({UNJUDGED: 400}, labels(UNJUDGED, 50, 0, 0.25) + labels(UNJUDGED, 0, 10, 0.05)).success

    assert uneven.value == pytest.approx(0.5)
    assert uneven.high - uneven.low > 1.3 * (even.high - even.low)


def test_a_common_verdict_needs_labels_and_a_rare_one_does_not():
    assert Sample({SUCCESS: 700, FAILURE: 300}, labels(SUCCESS, 30, 0)).success is None
    assert Sample({SUCCESS: 990, FAILURE: 10}, labels(SUCCESS, 30, 0)).success.value == pytest.approx(0.99)
    assert Sample({UNJUDGED: 100}, labels(UNJUDGED, 5, 4)).success is None


def test_kappa():
    found = kappa({("y", "y"): 20, ("y", "n"): 5, ("n", "y"): 10, ("n", "n"): 15})

    assert found.value == pytest.approx(0.4)
    assert (found.low, found.high) == pytest.approx((0.15, 0.64), abs=0.04)
    assert kappa({("y", "y"): 30, ("n", "y"): 10}).value == pytest.approx(0)
    assert kappa({("y", "y"): 30, ("y", "n"): 10}) is None


def test_cases_that_repeat_one_task_count_for_one():
    cases = [(task % 2, task % 2 if task < 15 else 2, task) for task in range(20)]
    once, _ = agreement_of([Pairing(*case) for case in cases])
    repeated, _ = agreement_of([Pairing(*case) for case in cases * 4])

    assert (repeated.n, repeated.value) == (80, 0.75)
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))
