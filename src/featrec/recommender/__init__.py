"""The public face: ids and tables in, tables out."""

from featrec.recommender.fitting import fit
from featrec.recommender.recommender import Recommender, load

__all__ = ["Recommender", "fit", "load"]
