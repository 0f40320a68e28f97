"""Check `pmf` against Surprise and `ctr` against Cornac, at equal settings, on held-out ratings of known films.

    python benchmarks/baselines.py --peers PYTHON [--data ../shared/data/ml-latest-small]

PYTHON is an interpreter that has scikit-surprise and cornac. It runs this same file, and needs no featrec.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

FACTORS, MIN_RATINGS = 20, 10
# Cornac adds nothing to an item's topic counts, so alpha is as near to 0 as it goes.
CTR = {"epochs": 30, "alpha": 1e-6, "beta": 0.01}
CASES = [
    ("pmf", "Surprise", {"penalty": 0.1, "epochs": 50}),
    ("ctr", "Cornac", CTR | {"penalty": 3, "item_penalty": 30}),
    ("ctr", "Cornac", CTR | {"penalty": 0.05, "item_penalty": 1000}),
]


def write_split(folder: Path, path: Path) -> None:
    """Rows of (user, item, rating), split 80/20, and rows of (item, genre)."""
    import polars as pl

    ratings = pl.read_csv(folder / "ratings.csv").filter(pl.len().over("movieId") >= MIN_RATINGS)
    ratings = ratings.select("userId", "movieId", "rating").to_numpy()
    held = np.random.default_rng(0).random(len(ratings)) < 0.2
    train, test = ratings[~held], ratings[held]
    known = np.isin(test[:, 0], train[:, 0]) & np.isin(test[:, 1], train[:, 1])
    genres = pl.read_csv(folder / "movies.csv").select("movieId", pl.col("genres").str.split("|")).explode("genres")
    np.savez(path, train=train, test=test[known], genres=genres.with_columns(pl.col("genres").rank("dense")).to_numpy())


def ours(split, model: str, settings: dict) -> np.ndarray:
    import polars as pl

    import featrec

    train, test = (pl.DataFrame(split[name], ["user", "item", "rating"], orient="row") for name in ("train", "test"))
    genres = pl.DataFrame(split["genres"].astype(str), ["item", "feature"], orient="row")
    rec = featrec.fit(featrec.Dataset(train, features=genres), model, factors=FACTORS, **settings)
    return rec.predict(test.drop("rating"))["score"].to_numpy()


def triples(rows: np.ndarray) -> list[tuple[int, int, float]]:
    return [(int(user), int(item), rating) for user, item, rating in rows]


def surprise_pmf(split, settings: dict, seed: int) -> list[float]:
    from surprise import SVD, Dataset, Reader

    train = Dataset(Reader(rating_scale=(0.5, 5))).construct_trainset([(*row, None) for row in triples(split["train"])])
    model = SVD(FACTORS, n_epochs=500, biased=False, lr_all=0.002, reg_all=settings["penalty"], random_state=seed)
    model.fit(train)
    return [model.predict(user, item).est for user, item, _ in triples(split["test"])]


def cornac_ctr(split, settings: dict, seed: int) -> list[float]:
    from cornac.data import Dataset, TextModality
    from cornac.models import CTR as Peer

    train, genres = Dataset.from_uir(triples(split["train"])), split["genres"]
    items = list(train.iid_map)
    texts = [" ".join("genre" + "x" * genre for genre in genres[genres[:, 0] == item, 1]) for item in items]
    train.add_modalities(item_text=TextModality(corpus=texts, ids=items).build(id_map=train.iid_map))
    # b=0: only observed ratings count, as in rating prediction.
    penalties = {"lambda_u": settings["penalty"], "lambda_v": settings["item_penalty"], "eta": settings["beta"], "b": 0}
    model = Peer(k=FACTORS, max_iter=settings["epochs"], verbose=False, seed=seed, **penalties).fit(train)
    return [model.rate(train.uid_map[user], train.iid_map[item]) for user, item, _ in triples(split["test"])]


def compare(peers: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "split.npz"
        write_split(folder, path)
        subprocess.run([peers, __file__, "--as-peer", path], check=True)
        split, theirs = dict(np.load(path)), np.load(path.with_suffix(".npy"))

    def rmse(scores: np.ndarray) -> float:
        return np.sqrt(np.mean((scores - split["test"][:, 2]) ** 2))

    print("| Model | Peer | Our RMSE | Peer's RMSE | Correlation with the peer | Peer with itself, reseeded |")
    print("|---|---|---|---|---|---|")
    for (model, peer, settings), (other, reseeded) in zip(CASES, theirs, strict=True):
        scores = ours(split, model, settings)
        figures = rmse(scores), rmse(other), *np.corrcoef([other, scores, reseeded])[0, 1:]
        penalties = ", ".join(f"{name}={value}" for name, value in settings.items() if "penalty" in name)
        print(f"| `{model}`, {penalties} | {peer} |", " | ".join(f"{figure:.4f}" for figure in figures), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    role = parser.add_mutually_exclusive_group(required=True)
    role.add_argument("--peers", metavar="PYTHON")
    role.add_argument("--as-peer", type=Path, help=argparse.SUPPRESS)
    parser.add_argument(
        "--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared/data/ml-latest-small"
    )
    args = parser.parse_args()
    if args.as_peer:
        given, run = np.load(args.as_peer), {"pmf": surprise_pmf, "ctr": cornac_ctr}
        scores = [[run[model](given, settings, seed) for seed in (0, 1)] for model, _, settings in CASES]
        np.save(args.as_peer.with_suffix(".npy"), scores)
    else:
        compare(args.peers, args.data)
