"""The figures printed in Zhang, Wang, Lim, Xu, Sun and Yu, "Are Features Equally Representative?", AAAI 2015.

They are shown beside ours, and are never used to compute one.
"""

from dataclasses import dataclass
from typing import NamedTuple

MODELS = ("pmf", "ctr", "fm", "rlfm", "sim", "fcr-a", "fcr-u", "fcr-r")
FOLDS = 10
DROPPED_SHARES = (0.0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8)


class Counts(NamedTuple):
    users: int
    items: int
    features: int
    item_ratings: int
    feature_ratings: int

    @property
    def density(self) -> float:
        return self.item_ratings / (self.users * self.items)


@dataclass(frozen=True)
class Study:
    """What the paper reports on one data set. `rmse` and `mae` follow `MODELS`."""

    title: str
    counts: Counts
    rmse: tuple[float, ...]
    mae: tuple[float, ...]
    p_values: tuple[float, float]
    """fcr-a against fcr-r, on RMSE and on MAE."""
    stand_in: str | None = None
    """The public data set that takes its place when the original is not at hand."""
    selection_curve: bool = False
    word_cloud: bool = False


STUDIES = {
    "lastfm": Study(
        "Lastfm",
        Counts(2100, 18744, 12647, 71064, 186479),
        rmse=(0.4449, 0.5078, 0.3239, 0.3208, 0.3269, 0.3790, 0.2455, 0.1868),
        mae=(0.3179, 0.4084, 0.2534, 0.2235, 0.2941, 0.3062, 0.1468, 0.1066),
        p_values=(1.5e-16, 1.6e-17),
        selection_curve=True,
        word_cloud=True,
    ),
    "movielens": Study(
        "Movielens",
        Counts(1857, 4721, 8288, 20607, 36885),
        rmse=(1.1271, 1.0880, 1.2049, 1.0662, 1.0137, 0.9966, 0.9515, 0.9724),
        mae=(0.8622, 0.8315, 0.9467, 0.8056, 0.7616, 0.7770, 0.7306, 0.7208),
        p_values=(1.4e-4, 1.3e-7),
        stand_in="ml-latest-small",
        selection_curve=True,
    ),
    "delicious": Study(
        "Delicious",
        Counts(1867, 69223, 40897, 104799, 437593),
        rmse=(0.8907, 0.7844, 0.3551, 0.4182, 0.4001, 0.3169, 0.2572, 0.2176),
        mae=(0.8081, 0.7431, 0.2906, 0.3978, 0.3872, 0.2396, 0.1645, 0.1513),
        p_values=(2.4e-15, 2.2e-15),
        stand_in="delicious-subset",
    ),
    "dblp": Study(
        "DBLP",
        Counts(6815, 78745, 81901, 436704, 2554597),
        rmse=(0.5060, 0.4943, 0.1821, 0.2297, 0.3064, 0.2043, 0.1204, 0.1064),
        mae=(0.3800, 0.3653, 0.1167, 0.1930, 0.3032, 0.1393, 0.0739, 0.0841),
        p_values=(5.1e-16, 8.1e-15),
        stand_in="aminer-academic",
    ),
}
