import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from fairopt.metrics.counts import Attribute, GroupIndex
from fairopt.metrics.intervals import Rates, difference_upper, ratio_lower, z_score
from fairopt.metrics.sample import Sample
from fairopt.metrics.spec import MetricSpec
from tests.known_gaps import World, heavy_rows, share_passed, vacancies

Z = z_score(0.95)


@pytest.mark.parametrize(
    "world",
    [
        World((0.6, 0.4), 2500),
        World((0.4, 0.3, 0.15, 0.12, 0.03), 3000, limit=0.16),
        World((0.6, 0.4), 2000, "impact_ratio", 0.8),
        World((0.5, 0.5), 800, limit=0.12, rows_each=3, is_weighted=True),
    ],
    ids=["two groups", "five groups", "ratio", "weights and entities"],
)
def test_a_confirmed_budget_holds_where_a_point_estimate_does_not(world):
    returned, broken, _, broken_by_estimate = world.counter(60)
    assert returned >= 30
    assert broken <= binom.ppf(0.99, 60, 0.05)
    assert broken_by_estimate > broken + 4


@pytest.mark.parametrize("sizes", [(5, 5), (12, 200), (200, 12), (60, 60)])
@pytest.mark.parametrize("truth", [(0.02, 0.02), (0.1, 0.3), (0.5, 0.45), (0.9, 0.6), (0.3, 0.05)])
def test_bounds_hold_for_small_counts(sizes, truth):
    """The chance of a miss is summed exactly, over every possible outcome."""
    hits = np.meshgrid(*(np.arange(n + 1) for n in sizes))
    chance = np.prod(
        [binom.pmf(k, n, p) for k, n, p in zip(hits, sizes, truth, strict=True)], axis=0
    )
    first, second = (Rates(k / n, np.full(k.shape, n)) for k, n in zip(hits, sizes, strict=True))
    assert chance[difference_upper(first, second, Z) < truth[0] - truth[1]].sum() <= 0.05
    assert chance[ratio_lower(first, second, Z) > truth[0] / truth[1]].sum() <= 0.05


@given(st.integers(1, 500), st.floats(0, 1))
def test_an_interval_holds_its_estimate_and_stays_a_share(size, share):
    rate = Rates(np.array(round(size * share) / size), np.array(size))
    assert 0 <= rate.lower(Z) <= rate.values <= rate.upper(Z) <= 1


def test_repeating_an_entity_s_rows_adds_no_certainty():
    spec = MetricSpec(GroupIndex([Attribute("g", ["a"])]))
    entities = np.repeat(np.arange(100), 5)
    sample = Sample(spec, np.zeros((500, 1), int), np.zeros(500, int), np.ones(500), entities)
    assert sample.by_group(entities < 30).sizes[0] == pytest.approx(100)


def test_weights_that_follow_the_outcome_widen_the_interval():
    spec, decisions = MetricSpec(GroupIndex([Attribute("g", ["a"])])), np.arange(1000) < 10
    weights = np.where(decisions, 10.0, 1.0)
    sample = Sample(spec, np.zeros((1000, 1), int), np.zeros(1000, int), weights, np.arange(1000))
    assert sample.by_group(decisions).sizes[0] < 0.25 * weights.sum() ** 2 / (weights**2).sum()


@pytest.mark.parametrize(
    ("draw", "count"), [(vacancies, 100), (vacancies, 600), (heavy_rows, 600), (heavy_rows, 4000)]
)
def test_a_barely_broken_budget_passes_at_most_one_time_in_twenty(draw, count):
    assert share_passed(draw, count, 0.2001, 0.2, 1000) <= binom.ppf(0.95, 1000, 0.05) / 1000
    assert share_passed(draw, count, 0.0, 0.4, 50) > 0.8
