"""The replaceable step: collaborative filtering on the users x features matrix."""

from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, Literal, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from featrec.core.histories import FeatureRatings
from featrec.core.sparse import Floats, floats
from featrec.errors import InputError
from featrec.models.base import Run
from featrec.models.published.tuning import rounded
from featrec.models.settings import Between, Count, Factors, Penalty
from featrec.solvers.explicit_als import Cells, Penalties, alternate, spectral_start
from featrec.solvers.sgd import descend

_STAGE = "Factorizing feature ratings"
_ALS_EPOCHS, _SGD_EPOCHS = 15, 500


@runtime_checkable
class Factorizer(Protocol):
    """Any collaborative filter that predicts user i's rating of feature t as u_i . f_t."""

    def factorize(self, means: Any, counts: Any, *, factors: int, seed: int) -> tuple[ArrayLike, ArrayLike]:
        """Return the user and the feature vectors: two arrays with one row each, of any common width.

        `means` and `counts` are SciPy CSR arrays, users x features, with the same entries: the mean and the size of
        each bag of feature ratings. A stored zero is a rating. The vectors of empty rows and columns are ignored.
        """
        ...


@dataclass(frozen=True)
class Settings:
    factors: Factors = 20
    penalty: Penalty | None = None
    epochs: Count | None = None
    factorizer: Literal["als", "sgd"] | Factorizer = "als"
    learning_rate: Annotated[float, Between(1e-9, 1)] = 1e-4

    def completed(self, rating_size: float) -> Self:
        """With the defaults that depend on the factorizer, or on the root mean square rating, filled in."""
        epochs = _SGD_EPOCHS if self.factorizer == "sgd" else _ALS_EPOCHS
        return replace(self, penalty=self.penalty or rounded(rating_size), epochs=self.epochs or epochs)

    def stored(self) -> dict[str, Any]:
        """As JSON. A factorizer of the caller's own is recorded by name: model files hold no code."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        if not isinstance(self.factorizer, str):
            values["factorizer"] = type(self.factorizer).__qualname__
        return values


def factorize(bags: FeatureRatings, settings: Settings, run: Run) -> tuple[Floats, Floats]:
    """User and feature vectors, by the factorizer that the completed settings name."""
    if settings.factorizer == "als":
        return by_als(*Cells.both_ways(bags.counts, bags.means, run.workers), settings, run)
    if settings.factorizer == "sgd":
        return _by_sgd(bags, settings, run)
    return _by_plug_in(bags, settings, run)


def by_als(by_user: Cells, by_feature: Cells, settings: Settings, run: Run) -> tuple[Floats, Floats]:
    assert settings.epochs and settings.penalty
    epochs = settings.epochs
    start = spectral_start(by_user, by_feature, settings.factors, run.seed)
    return alternate(
        by_user, by_feature, start, Penalties(settings.penalty), epochs, lambda n: run.progress(_STAGE, n, epochs)
    )


def _by_sgd(bags: FeatureRatings, settings: Settings, run: Run) -> tuple[Floats, Floats]:
    assert settings.epochs and settings.penalty
    epochs, rng = settings.epochs, np.random.default_rng(run.seed)
    # Positive vectors whose products average half the mean rating: from near zero, steps this small would not get far.
    top = np.sqrt(2 * np.abs(bags.means).mean() / settings.factors)
    left, right = (floats(rng.uniform(0, top, (size, settings.factors))) for size in bags.counts.shape)
    rate, report = settings.learning_rate, lambda n: run.progress(_STAGE, n, epochs)
    users, features = descend(bags.counts, bags.means, (left, right), settings.penalty, rate, epochs, rng, report)
    if not (np.isfinite(users).all() and np.isfinite(features).all()):
        raise InputError(f"SGD diverged at learning_rate={rate:g}; lower it, or use factorizer=als")
    return users, features


def _by_plug_in(bags: FeatureRatings, settings: Settings, run: Run) -> tuple[Floats, Floats]:
    plug_in = settings.factorizer
    if not isinstance(plug_in, Factorizer):
        raise InputError("setting factorizer: must be als, sgd or an object with a factorize method")
    means, counts = bags.counts.with_data(bags.means).scipy().copy(), bags.counts.scipy().copy()
    users, features = map(floats, plug_in.factorize(means, counts, factors=settings.factors, seed=run.seed))
    name, (height, width) = type(plug_in).__qualname__, bags.counts.shape
    if users.ndim != 2 or not users.size or len(users) != height or features.shape != (width, users.shape[1]):
        raise InputError(
            f"{name}.factorize returned shapes {users.shape} and {features.shape}; "
            f"it must return ({height}, k) and ({width}, k)"
        )
    users = np.where((bags.counts.counts > 0)[:, None], users, 0)
    features = np.where((bags.counts.column_counts() > 0)[:, None], features, 0)
    if not (np.isfinite(users).all() and np.isfinite(features).all()):
        raise InputError(f"{name}.factorize returned NaN or infinity; it must return finite vectors")
    return users, features
