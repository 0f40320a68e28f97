"""Put an outside library's factorizer inside the published models.

    python examples/own_factorizer.py ratings.csv movies.csv

Any object with this `factorize` method will do: see `featrec.models.published.collaborative.Factorizer`.
"""

import sys

from sklearn.decomposition import NMF

import featrec


class NonNegative:
    """scikit-learn's NMF. It reads an empty cell as 0, so a feature scores high if it is both met and liked."""

    def factorize(self, means, counts, *, factors, seed):
        nmf = NMF(min(factors, *means.shape), max_iter=2000, random_state=seed)
        return nmf.fit_transform(means), nmf.components_.T


def fit(events, features):
    data = featrec.Dataset(events, features=features)
    return featrec.fit(data, "fcr-r", factorizer=NonNegative(), factors=8)


if __name__ == "__main__":
    print(fit(*sys.argv[1:]).recommend_all(k=3))
