import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairopt.data.columns import Column
from fairopt.data.encoding import Encoder, Projection

COLUMNS = [Column("n", "number"), Column("c", "category", levels=["a", "b", "c"])]
NUMBERS = st.one_of(st.integers(-(10**9), 10**9).map(lambda n: n / 100), st.just(np.nan))
CODES = st.lists(st.tuples(NUMBERS, st.integers(0, 3)), min_size=1, max_size=40).map(np.array)


def fitted(codes):
    return Encoder.fit(COLUMNS[: codes.shape[1]], codes, np.arange(len(codes)))


@given(CODES, CODES)
def test_each_column_s_basis_sums_to_one_on_any_rows(train, new):
    encoder = fitted(train)
    basis = encoder.basis(new).toarray()
    assert basis.min() >= 0
    np.testing.assert_allclose(np.add.reduceat(basis, encoder.starts[:-1], axis=1), 1)
    restored = Encoder.from_json(json.loads(json.dumps(encoder.to_json(), allow_nan=False)))
    np.testing.assert_array_equal(restored.basis(new).toarray(), basis)


@given(CODES, CODES, st.sampled_from(["bins", "standard", "ordinal"]))
def test_folded_weights_on_the_basis_act_like_weights_on_the_projection(train, new, style):
    encoder = fitted(train)
    projection = Projection(encoder, train, style)
    weight = np.random.default_rng(0).normal(size=(projection.width, 3))
    trained = projection(new, np.float64) @ weight
    np.testing.assert_allclose(encoder.basis(new) @ projection.fold(weight), trained, atol=1e-5)


@pytest.mark.parametrize("unit", [1, 1e300])
def test_standard_encoding_standardises(unit):
    codes = np.column_stack([np.random.default_rng(0).gamma(2, 50, 5000), np.zeros(5000)])
    numbers = Projection(fitted(codes * unit), codes * unit, "standard")(codes * unit)[:, 0]
    kept = codes[:, 0].clip(*fitted(codes).knots[0][:: len(fitted(codes).knots[0]) - 1])
    assert kept.max() == pytest.approx(np.sort(codes[:, 0])[-5], abs=1)
    assert numbers == pytest.approx((kept - kept.mean()) / kept.std(), abs=1e-4 + 0.01 * (unit > 1))


def test_bins_go_to_the_other_values_where_one_fills_the_column():
    gains = np.where(np.arange(20_000) % 20, 0, np.arange(20_000))
    assert len(fitted(gains[:, None].astype(float)).knots[0]) > 40
