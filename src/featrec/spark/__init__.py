"""Train and score on Apache Spark. The result is the ordinary model file, made by the ordinary kernels."""

from featrec.spark.fitting import fit
from featrec.spark.lists import recommend_all
from featrec.spark.sessions import session

__all__ = ["fit", "recommend_all", "session"]
