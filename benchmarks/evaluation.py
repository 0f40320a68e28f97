"""How long evaluation takes: ranking metrics beside implicit's and LightFM's, and the paper's ten folds on Last.fm.

    python benchmarks/evaluation.py --peers PYTHON [--threads 2] [--lastfm ../shared/data/hetrec2011-lastfm-2k]

PYTHON is an interpreter that has implicit and LightFM. It runs this same file, and needs no featrec. Each library
ranks the whole catalogue for the same held-out synthetic events, with its own model of 64 factors.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix, load_npz, save_npz

USERS, ITEMS, EVENTS, FACTORS, K = 20_000, 20_000, 1_000_000, 64, 10


def write_split(folder: Path) -> None:
    rng = np.random.default_rng(0)
    users, items = ((size * rng.random(EVENTS) ** 2).astype(np.int64) for size in (USERS, ITEMS))
    users, items = np.divmod(np.unique(users * ITEMS + items), ITEMS)
    held = rng.random(len(users)) < 0.2
    for name, side in ("train", ~held), ("test", held):
        matrix = csr_matrix((np.ones(side.sum(), np.float32), (users[side], items[side])), (USERS, ITEMS))
        save_npz(folder / f"{name}.npz", matrix)


def ours(train, test, threads: int):
    import featrec
    from featrec.evaluation import score

    rec = featrec.fit(featrec.Dataset(train), factors=FACTORS, epochs=1, tune=False, threads=threads)
    return lambda: score(rec, test, k=K, threads=threads)


def implicit(train, test, threads: int):
    from implicit.als import AlternatingLeastSquares
    from implicit.evaluation import ranking_metrics_at_k

    model = AlternatingLeastSquares(FACTORS, iterations=1, num_threads=threads, random_state=0)
    model.fit(train, show_progress=False)
    return lambda: ranking_metrics_at_k(model, train, test, K, show_progress=False, num_threads=threads)


def lightfm(train, test, threads: int):
    from lightfm import LightFM
    from lightfm.evaluation import precision_at_k

    model = LightFM(FACTORS, loss="warp", random_state=0).fit(train, num_threads=threads)
    return lambda: precision_at_k(model, test, train, K, num_threads=threads, check_intersections=False)


def best_time(library, folder: Path, threads: int) -> dict[str, float]:
    """The best of three runs; LightFM is slow enough for one."""
    task = library(load_npz(folder / "train.npz"), load_npz(folder / "test.npz"), threads)
    runs = []
    for _ in range(1 if library is lightfm else 3):
        wall, cpu = time.perf_counter(), time.process_time()
        task()
        runs.append({"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu})
    return min(runs, key=lambda run: run["wall"])


def compare_ranking(peers: str, threads: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_split(Path(folder))
        times = {"featrec": best_time(ours, Path(folder), threads)}
        for peer in "implicit", "lightfm":
            command = [peers, __file__, "--peer", peer, folder, "--threads", str(threads)]
            environment = os.environ | {"OPENBLAS_NUM_THREADS": str(threads)}
            times[peer] = json.loads(subprocess.check_output(command, env=environment))
    for name, run in times.items():
        ratio = run["wall"] / times["featrec"]["wall"]
        print(f"{name:9} {run['wall']:7.2f} s ({run['cpu']:.2f} s of CPU)  {ratio:5.1f}x")


def time_ten_folds(path: Path, threads: int) -> None:
    import featrec
    from featrec.data import public
    from featrec.evaluation.paper.published import MODELS

    warnings.simplefilter("ignore", featrec.FeatrecWarning)
    data = public.load("lastfm", path)
    for name, models in ("the three FCR models", MODELS[-3:]), ("all eight models", MODELS):
        started = time.perf_counter()
        featrec.evaluate(data, models, folds=10, metrics=["rmse", "mae", "ndcg"], threads=threads)
        print(f"Ten folds of {name} on Last.fm: {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peers")
    parser.add_argument("--lastfm", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--peer", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        library = {"implicit": implicit, "lightfm": lightfm}[arguments.peer[0]]
        print(json.dumps(best_time(library, Path(arguments.peer[1]), arguments.threads)))
    if arguments.peers:
        compare_ranking(arguments.peers, arguments.threads)
    if arguments.lastfm:
        time_ten_folds(arguments.lastfm, arguments.threads)
