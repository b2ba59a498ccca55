"""From column codes to the inputs of a model.

Every column becomes a few basis functions that sum to one: a category has one for each
level, and a number has a tent around each knot, so that weights on them draw a piecewise-linear
curve. Each has a last one for "rare or unseen" or "missing". Methods train on a `Projection`
of that basis and fold it into their first layer, so one sparse product serves them all.
"""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from fairopt.data.columns import Column
from fairopt.data.dates import last_year_around
from fairopt.data.privacy import FEWEST_PEOPLE, blurred

BACKGROUND_ROWS = 16
_SUMMARISED_ROWS, _SHARED_ROWS = 200_000, 20_000
_LEVELS_PER_RANGE, _MOST_RANGES = 6, 32


@dataclass(frozen=True)
class Encoder:
    """`background` holds made-up rows of codes with each column's distribution, for SHAP.

    `unusual` is each column's share of training rows that are missing, and outside its range.
    `shares` is each basis function's share of them.
    """

    columns: list[Column]
    knots: list[list[float]]
    background: list[list[float | None]]
    unusual: list[list[float]] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)

    @classmethod
    def fit(cls, columns: list[Column], codes: np.ndarray, people: np.ndarray) -> Self:
        # Small tables get fewer bins to overfit with, and wide ones fewer to hold.
        bins, few_values = (
            int(np.clip(min(len(codes) // rows_each, 2048 // len(columns)), 2, 48))
            for rows_each in (400, 50)
        )
        sample = slice(None, None, -(-len(codes) // _SUMMARISED_ROWS))
        exact, codes = codes[sample], blurred_codes(columns, codes[sample], people[sample])[0]
        knots = [
            [] if column.kind == "category" else _knots(codes[:, position], bins, few_values)
            for position, column in enumerate(columns)
        ]
        # Each column's quantiles are shuffled on their own, so no row is a real person's.
        ranks = ((np.arange(BACKGROUND_ROWS) + 0.5) / BACKGROUND_ROWS * len(codes)).astype(int)
        summary = np.random.default_rng(0).permuted(np.sort(codes, axis=0)[ranks], axis=0)
        background = [[v if np.isfinite(v) else None for v in row] for row in summary.tolist()]
        encoder = cls(columns, knots, background)
        unusual, shares = encoder.unusual_shares(exact).T, encoder.shares_of(exact)
        return replace(encoder, unusual=unusual.round(4).tolist(), shares=shares.round(4).tolist())

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def base_score(self) -> int | None:
        """Which column holds the scores of the user's own model."""
        return next((at for at, column in enumerate(self.columns) if column.is_base_score), None)

    @cached_property
    def directions(self) -> np.ndarray:
        """For each of the `inputs`: 1 or -1 where the score is monotone in it, and else 0."""
        return np.array([column.direction for column, _ in self.parts])

    def shares_of(self, codes: np.ndarray) -> np.ndarray:
        return self.basis(codes[:: len(codes) // _SHARED_ROWS + 1]).mean(axis=0)

    def unusual_shares(self, codes: np.ndarray) -> np.ndarray:
        """(2, columns): the shares of rows that are missing, and outside what training knew."""
        blank = [0 if "" in column.levels else np.nan for column in self.columns]
        low, high = self.ranges
        return np.mean([np.isnan(codes) | (codes == blank), (codes < low) | (codes > high)], axis=1)

    @cached_property
    def ranges(self) -> np.ndarray:
        """(2, columns): the least and the greatest code that training tells apart."""
        pairs = zip(self.columns, self.knots, strict=True)
        return np.array([(k[0], k[-1]) if k else (0, len(c.levels) - 1) for c, k in pairs]).T

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each column's basis functions begin, then their total."""
        return np.cumsum([0] + [(len(knots) or len(c.levels)) + 1 for c, knots in self.parts])

    @cached_property
    def parts(self) -> list[tuple[Column, np.ndarray]]:
        """Each of the `inputs` as a column, with its knots."""
        parts = [(c, np.array(knots)) for c, knots in zip(self.columns, self.knots, strict=True)]
        for column in self.columns:
            if column.is_numbered:
                ranges = min(len(column.levels) // _LEVELS_PER_RANGE, _MOST_RANGES)
                knots = np.linspace(0, len(column.levels) - 1, ranges + 1)
                parts.append((Column(column.name, "number", is_held=column.is_held), knots))
        return parts

    @cached_property
    def sources(self) -> np.ndarray:
        """The column that each of the `inputs` comes from."""
        numbered = np.flatnonzero([column.is_numbered for column in self.columns])
        return np.append(np.arange(len(self.columns)), numbered)

    def inputs(self, codes: np.ndarray) -> np.ndarray:
        """The codes with rare categories pooled, then the rank of each numbered category."""
        numbered = self.sources[len(self.columns) :]
        inputs = np.column_stack([codes, *(self.columns[i].ranks(codes[:, i]) for i in numbered)])
        inputs[:, numbered] = np.floor(codes[:, numbered])
        return inputs

    @cached_property
    def is_category(self) -> np.ndarray:
        return np.array([column.kind == "category" for column in self.columns])

    def locate(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's lower basis function within its column, and how far it is to the next."""
        positions = np.asfortranarray(self.inputs(codes), float)
        for index in np.flatnonzero(self._is_measured):
            values, knots = positions[:, index], self.parts[index][1]
            between = np.interp(values, knots, np.arange(len(knots)))
            positions[:, index] = np.where(np.isnan(values), len(knots), between)
        lower = positions.astype(np.int32)
        return lower, positions - lower

    def basis(self, codes: np.ndarray, dtype: type = np.float64) -> sparse.csr_array:
        """Map (rows, columns) codes to the sparse (rows, basis functions) matrix."""
        lower, fraction = self.locate(codes)
        lower += self.starts[:-1].astype(np.int32)
        numbers = self._is_measured
        upper = lower[:, numbers] + (fraction[:, numbers] > 0)
        indices = np.hstack([lower, upper])
        values: np.ndarray = np.hstack([1 - fraction, fraction[:, numbers]], dtype=dtype)
        row_starts = np.arange(len(codes) + 1, dtype=np.int32 if indices.size < 2**31 else np.int64)
        parts = (values.ravel(), indices.ravel(), row_starts * indices.shape[1])
        return sparse.csr_array(parts, shape=(len(codes), self.starts[-1]))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        columns = [Column(**column) for column in content["columns"]]
        for at, column in enumerate(columns):
            if column.kind == "date" and not column.last_year:  # Format 1 stores none.
                around = last_year_around(np.array(content["knots"][at]))
                columns[at] = replace(column, last_year=around)
        return cls(**{**content, "columns": columns})

    @cached_property
    def _is_measured(self) -> np.ndarray:
        return np.array([column.kind != "category" for column, _ in self.parts])


def blurred_codes(
    columns: list[Column], codes: np.ndarray, people: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The codes as they may be stored, and each column's step of rounding."""
    codes, steps = np.array(codes, order="F"), np.zeros(len(columns))
    for at, column in enumerate(columns):
        if column.kind != "category":
            codes[:, at], steps[at] = blurred(codes[:, at], people)
    return codes, steps


class Projection:
    """Dense, centred inputs as a linear map of the basis.

    `bins` gives a number one ramp for each bin and `standard` its standardised value; both
    one-hot the categories, and only `bins` reads the ranks of numbered ones. `ordinal` also
    standardises each category's alphabetical rank.
    """

    def __init__(self, encoder: Encoder, codes: np.ndarray, style: str) -> None:
        self._encoder = encoder
        lower, fraction = encoder.locate(codes[:: -(-len(codes) // _SUMMARISED_ROWS)])
        self._tables = [
            _table(column, knots, lower[:, index], fraction[:, index], style)
            if style == "bins" or index < len(encoder.columns)
            else np.zeros((len(knots) + 1, 0))
            for index, (column, knots) in enumerate(encoder.parts)
        ]
        self._starts = np.cumsum([0] + [table.shape[1] for table in self._tables])
        self.width = int(self._starts[-1])
        self.is_held = np.repeat([c.is_held for c, _ in encoder.parts], np.diff(self._starts))
        # All of a number's inputs rise with it, but for the one that marks it as missing.
        rises = np.concatenate([table[-1] == 0 for table in self._tables])
        self.directions = np.repeat(encoder.directions, np.diff(self._starts)) * rises

    def __call__(self, codes: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        lower, fraction = self._encoder.locate(codes)
        inputs: np.ndarray = np.empty((len(codes), self.width), dtype)
        for index, exact in enumerate(self._tables):
            table: np.ndarray = exact.astype(dtype)
            block = table[lower[:, index]]
            if fraction[:, index].any():
                steps = np.diff(table, axis=0, append=table[-1:])
                block += steps[lower[:, index]] * fraction[:, index, None].astype(dtype)
            inputs[:, self._starts[index] : self._starts[index + 1]] = block
        return inputs

    def fold(self, weight: np.ndarray) -> np.ndarray:
        """Turn (inputs, units) weights into the (basis functions, units) ones that act alike."""
        blocks = np.split(weight, self._starts[1:-1])
        return np.vstack([table @ block for table, block in zip(self._tables, blocks, strict=True)])


def _knots(values: np.ndarray, bins: int, few_values: int) -> list[float]:
    """A column of few values keeps them all, since they may be codes with no order."""
    finite = values[np.isfinite(values)]
    distinct, sizes = np.unique(finite if len(finite) else [0.0], return_counts=True)
    if len(distinct) <= few_values + 1:
        return distinct.tolist()
    ends = [distinct[0], distinct[-1]]
    if sizes.max() > len(finite) / 3:
        # A value that fills much of a column, such as no capital gain, would take most bins.
        ends.append(distinct[sizes.argmax()])
        finite = finite[finite != ends[-1]]
    quantiles = np.quantile(finite, np.linspace(0, 1, bins + 1), method="nearest")
    return np.unique([*ends, *quantiles]).tolist()


def _table(
    column: Column, knots: np.ndarray, lower: np.ndarray, fraction: np.ndarray, style: str
) -> np.ndarray:
    """The (basis functions, inputs) map of one column."""
    size = len(column.levels) if column.kind == "category" else len(knots)
    ordinary = lower < size
    lower, fraction = lower[ordinary], fraction[ordinary]
    mass = np.bincount(lower, 1 - fraction, size + 1) + np.bincount(lower + 1, fraction, size + 1)
    if column.kind == "category" and style != "ordinal":
        table = np.eye(size)
    elif column.kind != "category" and style == "bins":
        table = np.tri(size, size - 1, -1)
    else:
        values = np.arange(size, dtype=float) if column.kind == "category" else knots
        # Scaling by a power of two is exact, and keeps the squares of huge numbers finite.
        values = np.ldexp(values, -np.frexp(np.abs(values).max(initial=0))[1])
        observed = np.interp(lower + fraction, np.arange(size), values) if len(lower) else [0.0]
        table = values[:, None] / (np.std(observed) or 1.0)
    # The last basis function sits at the average, so an unseen value is a neutral one.
    centred = table - mass[:size] @ table / max(len(lower), 1)
    table = np.vstack([centred, np.zeros((1, table.shape[1]))])
    if np.count_nonzero(~ordinary) >= FEWEST_PEOPLE and style != "ordinal":
        table = np.column_stack([table, (np.arange(size + 1) == size) - np.mean(~ordinary)])
    return table
