"""Short runs of what tests/benchmarks/alerts.py measures."""

import pytest

from tests.operations.simulation import alerts, delays


@pytest.mark.parametrize("rate", [0.5, 0.7, 0.85])
def test_a_steady_year_raises_at_most_one_alert_and_a_drop_is_caught_in_two_days(rate):
    assert len(list(alerts(1, lambda at: rate, days=365))) <= 1
    caught = [delays(seed, rate, days_after=2) for seed in range(6)]
    assert sum(bool(found) and found[0] <= 2 for found in caught) >= 5


@pytest.mark.parametrize("lasts", [3, 40])
def test_a_drop_is_one_alert_whether_it_passes_or_stays(lasts):
    assert len(delays(0, 0.7, days_after=40, lasts=lasts)) == 1


@pytest.mark.parametrize(
    "rates",
    [{0: 0.8, 20: 0.65, 26: 0.45}, {0: 0.8, 20: 0.65, 23: 0.8, 32: 0.65}],
    ids=["a further drop", "a drop after a recovery"],
)
def test_a_second_drop_is_a_second_alert(rates):
    found = list(alerts(0, lambda at: rates[max(day for day in rates if day <= at)], days=36))
    assert [int(at) for at in found] == pytest.approx([20, max(rates)], abs=1)


def test_losing_a_recent_improvement_is_a_drop():
    [at] = alerts(0, lambda at: 0.85 if 28 <= at < 36 else 0.7, days=40)
    assert 36 < at <= 38


def test_traffic_that_moves_to_a_harder_source_is_no_drop():
    hard = {"web": (0.1, 0.2), "mail": (0.9, -0.2)}
    easy = {"web": (0.9, 0.2), "mail": (0.1, -0.2)}
    assert not list(alerts(0, lambda at: 0.7, days=25, sources=lambda day: easy if day < 20 else hard))
