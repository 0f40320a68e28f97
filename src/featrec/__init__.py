"""Feature-centric recommendation: recommend brand-new items, and say exactly why.

Names load on first use, so that importing the package, as `featrec --help` does, costs nothing.
"""

from featrec.core import fork
from featrec.errors import FeatrecError, FeatrecWarning, InputError, ModelFileError
lazy from featrec.data import Dataset, File, Query
lazy from featrec.evaluation import evaluate
lazy from featrec.recommender import Recommender, fit, load

__all__ = [
    "Dataset",
    "FeatrecError",
    "FeatrecWarning",
    "File",
    "InputError",
    "ModelFileError",
    "Query",
    "Recommender",
    "evaluate",
    "fit",
    "load",
]

fork.watch()
