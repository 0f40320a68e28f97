"""How long "recent" is for a data set."""

from typing import NamedTuple

import numpy as np

from featrec.core.clock import ABSURD
from featrec.core.stored import stored
from featrec.core.timeline import DAY, SECOND, Timeline

_DAYS_NEEDED = 60
_LONGEST_MEMORY = 180 * DAY
_SAMPLE = 100_000


@stored("timescale", "now day memory limit")
class Timescale(NamedTuple):
    """In microseconds. It passes straight into a kernel."""

    now: int
    """The present at the fit."""
    day: int
    """The unit of every half-life: a day, or a sixtieth of data that covers less than sixty."""
    memory: int
    """The age at which an event leads on half as strongly. At three times that, it is a tenth."""
    limit: int
    """A later time is a mistake, and says nothing about order."""

    @classmethod
    def of(cls, timeline: Timeline, now: int) -> Timescale:
        if not timeline.dated:  # Every position is then as good as now.
            return cls(0, 1 << 62, 1 << 62, 1 << 62)
        span = max(now - int(np.quantile(timeline.times[:: len(timeline.times) // _SAMPLE + 1], 0.01)), 3600 * SECOND)
        return cls(now, min(span // _DAYS_NEEDED, DAY), min(span // 2, _LONGEST_MEMORY), now + ABSURD)
