"""The data's own present, and how events fade before it. Nothing here reads the wall clock."""

from dataclasses import dataclass
from datetime import UTC, datetime
from numbers import Real

import numpy as np

from featrec.core.sparse import Floats, Indices, Offsets, floats
from featrec.core.timeline import DAY, SECOND

_NEWEST = 50_000
ABSURD = 30 * 365 * DAY


def newest_times(times: Offsets) -> Offsets:
    """All that `present` looks at, ascending. Those of the whole are found among those of its parts."""
    return np.sort(times if len(times) <= _NEWEST else np.partition(times, -_NEWEST)[-_NEWEST:])


def present(times: Offsets) -> int:
    """The time of the newest event that is no stray, in microseconds like the `times`, which must not be empty.

    Of the newest 50,000 events, strays are a last hundredth that comes after a silence of over a week, longer than
    all those before it took; or a last tenth, rounded up, that comes after thirty years.
    """
    times = newest_times(times)
    n = len(times)
    silences, later = np.diff(times), np.arange(n - 1, 0, -1)
    # From the median on, and doubled, so that a few blank dates that read as 1970 do not count.
    took = 2 * (times[:-1] - times[n // 2])
    odd = (100 * later <= n) & (silences > np.maximum(7 * DAY, took))
    absurd = (10 * later < n + 10) & (2 * later < n) & (silences > ABSURD)
    return int(times[np.append(odd | absurd, True).argmax()])


def present_second(times: Offsets) -> int | None:
    """The present in whole seconds, or None for no times."""
    return -(-present(times) // SECOND) if len(times) else None


def parse_time(time: object) -> int:
    """Since 1970, of a date, of ISO 8601 text or of epoch seconds. Without a zone it is UTC."""
    text = str(time).strip()
    is_number = isinstance(time, Real) or (text.replace(".", "", 1).isdecimal() and len(text) > len("20250301"))
    moment = datetime.fromtimestamp(float(text), UTC) if is_number else datetime.fromisoformat(text)
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * SECOND)


def whole_seconds(times: Offsets) -> Offsets:
    """Rounded up, so that nothing after a cut passes for being before it."""
    return -(-times // SECOND)


@dataclass(frozen=True)
class Weighting:
    """How a pair's events make its weight. Each halves with every `half_life` that it lies before its user's clock.

    That clock is `now`, or the user's latest event if it is later: so an update ages the events of the users that it
    touches, and nobody else's. An event more than thirty years after `now` counts as happening `now`.
    """

    now: int = 0
    """The model's present, in epoch microseconds."""
    half_life: float | None = None
    """In days."""
    ratings_add_up: bool = True
    """Whether a pair that is rated again weighs more, as it does only when events have weights of their own."""

    def believed(self, times: Offsets) -> Offsets:
        return np.where(times > self.now + ABSURD, self.now, times)

    def clocks(self, users: Indices, times: Offsets, n_users: int) -> Offsets:
        clocks = np.full(n_users, self.now, np.int64)
        (later,) = (times > self.now).nonzero()
        np.maximum.at(clocks, users[later], self.believed(times[later]))
        return clocks

    def aged(self, weights: Floats | None, ages: Offsets) -> Floats:
        """It never reaches 0, so that an old event is still an event."""
        assert self.half_life is not None
        factors = floats(np.exp2(np.clip(ages / (-DAY * self.half_life), -60, 60)))
        return factors if weights is None else np.maximum(factors * weights, np.float32(2.0**-60))
