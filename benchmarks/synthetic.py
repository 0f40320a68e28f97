"""Seeded synthetic data with power-law activity and popularity, planted tastes, and features that predict them."""

import numpy as np
import polars as pl

TOPICS = 200


def shape(n):
    """Users and items for n events: about 70 events a user, and a catalogue that grows more slowly."""
    return max(n // 70, 50), max(int(0.55 * n**0.68), 50)


def _draw(rng, weights, size):
    return np.searchsorted(np.cumsum(weights) / weights.sum(), rng.random(size)).clip(max=len(weights) - 1)


def events(n, seed=0, users=None, items=None):
    """About n distinct pairs. Item j belongs to topic j % TOPICS, and a user draws mostly from three topics."""
    rng = np.random.default_rng(seed)
    users, items = users or shape(n)[0], items or shape(n)[1]
    draws, topics = int(n * 1.5), min(TOPICS, items // 10)
    user = np.sort(_draw(rng, rng.permutation(np.arange(users) + 20.0) ** -0.6, draws)).astype(np.int32)
    tastes = _draw(rng, (np.arange(topics) + 5.0) ** -0.7, (users, 3)).astype(np.int32)
    topic = np.where(
        rng.random(draws) < 0.7, tastes[user, rng.integers(3, size=draws)], rng.integers(topics, size=draws)
    )
    item = (_draw(rng, (np.arange(items // topics) + 1.0) ** -0.9, draws) * topics + topic).astype(np.int32)
    pairs = pl.DataFrame({"user": user, "item": item}).unique().sort("user", "item")
    return pairs.filter(rng.random(len(pairs)) < n / len(pairs))


def features(items, seed=0, vocabulary=20_000, each=8):
    """A long table: each item's features are half from its topic's own words, and half from a power law."""
    rng = np.random.default_rng([seed, 1])
    item = np.repeat(np.arange(items, dtype=np.int32), each)
    topical = item % TOPICS + TOPICS * rng.integers(10, size=len(item))
    word = np.where(rng.random(len(item)) < 0.5, topical, _draw(rng, 1 / (np.arange(vocabulary) + 2.0), len(item)))
    table = pl.DataFrame({"item": item, "feature": word}).unique().sort("item", "feature")
    return table.with_columns(feature="w" + pl.col("feature").cast(pl.String))


def rated(pairs, seed=0):
    """The pairs with ratings from 1 to 5: biases, rank 4 and noise."""
    rng = np.random.default_rng([seed, 2])
    user, item = pairs["user"].to_numpy(), pairs["item"].to_numpy()
    left, right = (rng.normal(0, 0.5, (5, side.max() + 1)).astype(np.float32) for side in (user, item))
    score = 3.5 + left[0, user] + right[0, item] + rng.normal(0, 0.6, len(user))
    for k in range(1, 5):
        score += left[k, user] * right[k, item]
    return pairs.with_columns(rating=score.round().clip(1, 5).astype(np.float32))
