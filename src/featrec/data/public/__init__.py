"""Public data sets, read from their original files with the paper's preprocessing."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import polars as pl

from featrec.core.progress import Progress, silent
from featrec.data import Dataset
from featrec.data.io.cache import cache_folder
from featrec.data.public import catalogues, citations, tagging
from featrec.data.public.archive import Archive
from featrec.data.public.download import download
from featrec.data.public.tables import Tables
from featrec.errors import InputError

__all__ = ["DATA_SETS", "DataSet", "Tables", "cache_folder", "fetch", "find", "load", "read"]


@dataclass(frozen=True)
class DataSet:
    read: Callable[[Archive], Tables]
    folder: str
    """What its folder or zip is called."""
    content: str
    credit: str
    url: str | None = None


_HETREC = "HetRec 2011 (Cantador, Brusilovsky and Kuflik)"
_GROUPLENS = "https://files.grouplens.org/datasets"

DATA_SETS = {
    "lastfm": DataSet(
        tagging.lastfm,
        "hetrec2011-lastfm-2k",
        "Tagged artists: the paper's Lastfm",
        f"Last.fm and {_HETREC}; non-commercial use",
        f"{_GROUPLENS}/hetrec2011/hetrec2011-lastfm-2k.zip",
    ),
    "delicious": DataSet(
        tagging.delicious,
        "hetrec2011-delicious-2k",
        "Tagged bookmarks: the paper's Delicious",
        f"Delicious and {_HETREC}; non-commercial use",
        f"{_GROUPLENS}/hetrec2011/hetrec2011-delicious-2k.zip",
    ),
    "movielens": DataSet(
        tagging.movielens,
        "hetrec2011-movielens-2k",
        "Rated and tagged films: the paper's Movielens",
        f"GroupLens and {_HETREC}; non-commercial use",
        f"{_GROUPLENS}/hetrec2011/hetrec2011-movielens-2k-v2.zip",
    ),
    "dblp": DataSet(
        citations.arnetminer, "dblp", "A citation network in the #* text format: the paper's DBLP", "ArnetMiner"
    ),
    "ml-latest-small": DataSet(
        catalogues.movielens,
        "ml-latest-small",
        "Film ratings, genres and tags",
        "GroupLens (Harper and Konstan, 2015); non-commercial use",
        f"{_GROUPLENS}/movielens/ml-latest-small.zip",
    ),
    "citeulike": DataSet(
        catalogues.citeulike,
        "citeulike-a",
        "Saved articles, with tags",
        "CiteULike; Wang, Chen and Li (IJCAI 2013), after Wang and Blei",
        "https://github.com/js05212/citeulike-a/archive/refs/heads/master.zip",
    ),
    "delicious-subset": DataSet(
        tagging.delicious_subset,
        "delicious-subset",
        "A part of Delicious, renumbered",
        f"Delicious and {_HETREC}, as cut by the authors of BoxGNN; non-commercial use",
    ),
    "aminer-academic": DataSet(
        citations.academic,
        "aminer-academic",
        "A small citation network without names",
        "ArnetMiner, as cut by Zhang, Song, Huang, Swami and Chawla (HetGNN, KDD 2019)",
    ),
}


def find(name: str, folder: Path) -> Path | None:
    """The data set's folder or zip inside `folder`, if it is there."""
    stem = _data_set(name).folder
    paths = (folder / f"{stem}{ending}" for ending in ("", ".zip", "-v2", "-v2.zip"))
    return next((path for path in paths if path.exists()), None)


def fetch(name: str, url: str | None = None, progress: Progress = silent) -> Path:
    """The data set's place in the cache, after downloading it if it is not there. `url` names a mirror."""
    entry = _data_set(name)
    if cached := find(name, cache_folder()):
        return cached
    url = url or entry.url
    if url is None:
        raise InputError(f"{name} has no fixed address; get it from its publisher and give its folder or zip")
    progress(f"Downloading {name}", 0, 0)
    target = cache_folder() / f"{entry.folder}.zip"
    download(url, target)
    return target


def read(name: str, path: str | PathLike[str]) -> Tables:
    """Plain tables from the data set's folder or zip."""
    entry = _data_set(name)
    with Archive.open(Path(path)) as archive:
        try:
            return entry.read(archive)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{path} is not laid out as {name} is: {str(error).splitlines()[0]}") from None


def load(name: str, path: str | PathLike[str] | None = None, *, progress: Progress = silent) -> Dataset:
    """A public data set from its folder or zip, or without `path` from the cache, downloading it if need be."""
    return read(name, fetch(name, progress=progress) if path is None else path).dataset(progress)


def _data_set(name: str) -> DataSet:
    if name not in DATA_SETS:
        raise InputError(f"there is no data set {name!r}; choose from {', '.join(DATA_SETS)}")
    return DATA_SETS[name]
