"""What one user took at one time, as a matrix of baskets x items that holds each entry's age in days."""

import numpy as np

from featrec.core.cells import combine, run_starts
from featrec.core.clock import present
from featrec.core.histories import Histories
from featrec.core.sparse import Csr, floats, ints
from featrec.core.timeline import DAY, SECOND, Timeline

_PAUSE = 30 * 60 * SECOND
_LONGEST_VISIT, _RUN = 200, 5
_LEAST_COMPANY = 0.05
"""Where a smaller share of the events has another close by, visits tell too little."""


def find_baskets(histories: Histories, stated: Csr | None) -> Csr:
    """Those of two items or more, by the best sign that the data has.

    Stated baskets are taken as they are. Visits, which end at a pause of half an hour, stand in for them up to a day
    before the first: from then on, events without a basket are likely to be views, which join rivals. Failing both,
    each run of five events is a basket, and without any order, each whole history.
    """
    line, width = histories.timeline, histories.events.width
    found = [] if stated is None or stated.counts.max(initial=0) < 2 else [stated]
    if line is not None and len(line.items):
        now = present(line.times) if line.dated else 0
        if line.dated:
            earlier = line.keep(line.times < now - (float(found[0].data.max()) + 1) * DAY) if found else line
            visits = _split(earlier, width, now, _PAUSE, _LONGEST_VISIT)
            if found or len(visits.data) - visits.height >= _LEAST_COMPANY * len(line.items):
                found.append(visits)
        found = found or [_split(line, width, now, np.inf, _RUN)]
    baskets = Csr.stack(found) if found else histories.events.with_data(np.zeros_like(histories.events.data))
    return baskets.take(np.flatnonzero(baskets.counts > 1))


def _split(line: Timeline, n_items: int, now: int, pause: float, longest: int) -> Csr:
    if not len(line.items):
        return Csr.empty(0, n_items)
    starts, places = run_starts(line.users), np.arange(len(line.items))
    starts[1:] |= np.diff(line.times) > pause
    starts |= (places - np.maximum.accumulate(places * starts)) % longest == 0
    shape = int(starts.sum()), max(n_items, int(line.items.max()) + 1)
    ages = floats(np.maximum(now - line.times, 0) / DAY * line.dated)
    matrix, latest = combine(ints(starts.cumsum() - 1), line.items, shape, ratings=ages)
    assert latest is not None
    return matrix.with_data(latest)
