"""What is typical of the people whom a model only just accepts, for reasons to be set against."""

import numpy as np

from fairopt.data.columns import filled
from fairopt.data.encoding import Encoder, blurred_codes
from fairopt.data.privacy import people_of
from fairopt.data.rows import Rows

_MOST_ROWS, _FEWEST_ROWS = 2000, 30
# Of the accepted, from the threshold up. A narrow band's typical person may be no accepted one.
_BANDS = (0.1, 0.3, 1.0)


class Profiler:
    def __init__(self, encoder: Encoder, rows: Rows, favourable: int) -> None:
        self._sample, self._sign = rows.sample_of(_MOST_ROWS), 1 if favourable else -1
        rows, self._is_category = rows[self._sample], encoder.is_category
        codes = blurred_codes(encoder.columns, rows.codes, people_of(rows.entities))[0]
        codes = filled(encoder.columns, codes)
        self._numbers = codes[:, ~self._is_category]
        self._levels = np.nan_to_num(codes[:, self._is_category]).astype(np.intp)
        self._size = self._levels.max(initial=0) + 1
        self._levels += self._size * np.arange(self._levels.shape[1])

    def __call__(self, margins: np.ndarray) -> np.ndarray:
        """(bands, columns) codes: each number's median, and each category's commonest value."""
        lead = self._sign * margins[self._sample]
        accepted = max(int(np.count_nonzero(lead > 0)), min(_FEWEST_ROWS, len(lead)))
        order = np.argsort(lead)[-accepted:]
        profiles = np.empty((len(_BANDS), len(self._is_category)))
        for profile, share in zip(profiles, _BANDS, strict=True):
            band = order[: max(int(share * accepted), _FEWEST_ROWS)]
            ordered = np.sort(self._numbers[band], axis=0)
            middle = np.count_nonzero(~np.isnan(ordered), axis=0) // 2
            profile[~self._is_category] = ordered[middle, np.arange(len(middle))]
            counts = np.bincount(
                self._levels[band].ravel(), None, self._size * self._levels.shape[1]
            )
            profile[self._is_category] = counts.reshape(-1, self._size).argmax(axis=1)
        return profiles
