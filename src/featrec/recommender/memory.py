"""Refuse a fit that cannot fit in memory before it starts."""

from contextlib import suppress
from pathlib import Path
from typing import Any

lazy import psutil

from featrec.core.interactions import Interactions
from featrec.errors import InputError

NEVER_REFUSED = 200 << 20
_CHOSEN_FACTORS = 32
"""Assumed for a model that chooses its own."""


def bytes_needed(data: Interactions, settings: Any) -> int:
    """A low estimate of what a fit adds to the data, so that none that would succeed is refused.

    It counts one vector for each user, two for each item and feature, and the events and features once more.
    """
    factors = getattr(settings, "factors", 1) or _CHOSEN_FACTORS
    entries = len(data.histories.events.data) + len(data.catalogue.data)
    return 4 * factors * (data.n_users + 2 * data.n_items + 2 * data.n_features) + 12 * entries


def bytes_free() -> int:
    """What the machine has available, within the limit of the container, if any."""
    free = int(psutil.virtual_memory().available + psutil.swap_memory().free)
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            free = min(free, int(Path(limit).read_text()) - psutil.Process().memory_info().rss)
    return max(free, 0)


def check_memory(data: Interactions, settings: Any) -> None:
    needed = bytes_needed(data, settings)
    if needed > NEVER_REFUSED and needed > (free := bytes_free()):
        raise InputError(
            f"this fit needs at least {needed / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB is free; "
            "set fewer factors, or use less data or a larger machine"
        )
