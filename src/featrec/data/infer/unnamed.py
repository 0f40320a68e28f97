"""Columns of events whose names do not say what they are. Their values may, or else the caller is asked."""

import re

import polars as pl

from featrec.core.printing import count
from featrec.data.encoders import split
from featrec.data.infer.roles import ROLES, Roles
from featrec.data.io.names import is_index, plain
from featrec.data.io.numbers import survey_numbers
from featrec.data.io.table import Table

_OTHER_ROLES = "rating, weight, event, timestamp, position, basket and ignore"
_DATE = r"^((19|20)[0-9]{2}([-/.][0-9]{1,2}){2}|([0-9]{1,2}[-/.]){2}(19|20)[0-9]{2})($|[T ])"
_VAGUE = {"value", "label", "target", "y", "liked", "like", "preference"}
_NO_OPINION = {"price", "position", "rank", "page", "age", "year", "month", "week", "day", "weekday", "hour", "nights"}
_NO_OPINIONS = re.compile("(id|unitprice|number|cartorder|dow|ofday)$|^[0-9]+$")


def by_position(roles: Roles) -> tuple[str | None, str | None]:
    """The rating and the timestamp of a table with no header, where its values leave no doubt."""
    table = roles.table
    if table.header:
        return None, None
    free, wrong = roles.free(), _misplaced_ids(roles)
    times = [column for column in free if _holds_times(table, column)]
    others = [column for column in free if column not in times]
    if roles.stated("rating") is not None or roles.stated("weight") is not None:
        others = []
    numbers = survey_numbers(table, others[0]) if others else None
    if wrong or (numbers is not None and (not numbers.count() or (numbers.abs() > 10).any())):
        problem = wrong or f"the part of {', '.join(map(table.sample, others[:8]))} is unclear"
        advice = f"set the option columns, perhaps to {_likely_roles(roles)}; the roles are user, item, {_OTHER_ROLES}"
        raise table.fault(f"it has no header, and {problem}; {advice}")
    return next(iter(others), None), next(iter(times), None)


def _misplaced_ids(roles: Roles) -> str | None:
    """The first two columns are taken for the user and the item, unless they plainly hold something else."""
    table = roles.table
    for role in ("user", "item") if roles.fitting and table.frame.width > 2 else ():
        for column in roles.found.get(role, [])[:1] if roles.stated(role) is None else ():
            if _holds_dates(table, column):
                return f"the {role} would be a column of times"
            if _counts_rows(table, column) and any(_holds_ids(table, c) for c in table.frame.columns[2:]):
                return f"the {role} would be a column that counts the rows"
    return None


def _likely_roles(roles: Roles) -> str:
    """A value for the option `columns` that gives every column a role."""
    table = roles.table
    given = {role: found[:1] for role in ROLES if (found := roles.stated(role)) and role != "ignore"}
    taken = {found[0] for found in given.values()}
    for column in (c for c in table.frame.columns if c not in taken):
        cells, numbers = table.frame[column], survey_numbers(table, column)
        if _counts_rows(table, column) and table.frame.width > 3:
            wanted = []
        elif _holds_dates(table, column) or ("item" in given and _holds_times(table, column)):
            wanted = ["timestamp"]
        elif "user" not in given or "item" not in given:
            wanted = ["user", "item"]
        elif numbers.count() and cells.n_unique() > 1:
            wanted = ["weight" if (numbers.abs() > 10).any() else "rating"]
        else:
            words = cells.dtype == pl.String and cells.str.contains(r"^[\p{L}_-]+$").all()
            wanted = ["event"] if words and cells.n_unique() <= min(10, len(cells) / 3) else []
        role = next((role for role in wanted if role not in given), "ignore")
        given.setdefault(role, []).append(column)
        if role == "item" and holds_lists(cells):
            given["list"] = [column]
    return " ".join(f"{role}={','.join(columns)}" for role, columns in given.items())


def _holds_dates(table: Table, column: str, pattern: str = _DATE) -> bool:
    return table.frame[column].head(100).cast(pl.String, strict=False).str.contains(pattern).mean() == 1


def _holds_times(table: Table, column: str) -> bool:
    return (survey_numbers(table, column) > 1e7).mean() == 1 or _holds_dates(table, column, r"^([0-9]+[-/.]){2}[0-9]")


def _holds_ids(table: Table, column: str) -> bool:
    is_text = table.frame[column].dtype == pl.String and not survey_numbers(table, column).count()
    return is_text and not _holds_dates(table, column) and table.frame[column].head(100).n_unique() > 4


def _counts_rows(table: Table, column: str) -> bool:
    cells = table.frame[column].head(1000)
    return len(cells) > 4 and cells.dtype.is_integer() and cells[0] in (0, 1) and (cells.diff() == 1).all()


def split_ids(cells: pl.Series) -> pl.Series:
    """Each cell as a list of ids. Spaces part them only where each has a digit."""
    spaced = cells.str.contains(r"^([\w-]*[0-9][\w-]*( +|$))+$")
    return split(cells.str.replace_all(" +", ",").zip_with(spaced, cells).str.replace_all(";", ","), ",").alias(
        cells.name
    )


def holds_lists(cells: pl.Series) -> bool:
    """Whether many cells split into several ids, of which many recur at another place in another cell."""
    if cells.dtype != pl.String or len(cells) < 3 or not (head := cells.head(200)).str.contains("[ ,;|]").any():
        return False
    lists = split_ids(head).to_frame("id").drop_nulls()
    if int((lists["id"].list.len() > 1).sum()) < max(2, len(lists) / 3):
        return False
    places = lists.with_columns(place=pl.int_ranges(pl.col("id").list.len())).explode("id", "place")
    ids = places.with_columns(pl.col("id").str.strip_chars()).unique()["id"]
    return ids.filter(ids.is_duplicated() & ids.str.contains(r"\w")).n_unique() > 0.05 * ids.n_unique()


def find_aspects(roles: Roles, ratings: pl.Series) -> list[str]:
    """Two or more columns that keep to the ratings' scale and, where there are enough rows to tell, rise with them."""
    aspects = []
    for column, numbers in _candidates(roles).items():
        top = next((scale for scale in (5, 10) if (ratings <= scale).all()), 100)
        rated = pl.DataFrame({"aspect": numbers, "overall": ratings}).drop_nulls().filter(pl.col("aspect") > 0)
        agree = len(rated) < 100 or rated.select(pl.corr("aspect", "overall")).item() > 0.05
        if agree and numbers.is_between(-1, top).all() and (numbers > top / 2).any():
            aspects.append(column)
    if len(aspects) == 1:
        roles.claim(
            "ignore", aspects, "left out: if it is an aspect rating, name it under aspects in the option columns"
        )
        return []
    return aspects


def find_not_rated(roles: Roles, aspects: list[str], ratings: pl.Series) -> str | None:
    """A 0 or -1 among the aspects, where no overall rating is as low, is off the scale: it marks a missing rating."""
    if not aspects or not ratings.count():
        return None
    if (ratings <= 0).any():
        return ""
    columns = (survey_numbers(roles.table, aspect) for aspect in aspects)
    marks = {mark for numbers in columns for mark in numbers.filter(numbers <= 0).unique()}
    return f"{marks.pop():g}" if len(marks) == 1 else None


def guess_not_rated(roles: Roles, ratings: pl.Series) -> str | None:
    """A mark that stands apart from the scale: 99, -1, or a 0 that is far commoner than the ratings next to it."""
    high = ratings.max()
    mark = high if high in (99, 999) and not ratings.is_between(11, 98).any() else ratings.min()
    if mark not in (0, -1, -9, -99, -999, 99, 999) or not isinstance(mark, float):
        return None
    marked, rest = int((ratings == mark).sum()), ratings.filter(ratings != mark)
    near = int((rest <= 1).sum()) if mark == 0 else 0
    if marked < 3 * near or (rest <= 0).any():
        return None
    if not (rest >= 3).any() or rest.n_unique() < 2 or (mark > 0 and (rest > 10).any()):
        return None
    if mark != 0 or marked >= max(5, 10 * near):
        roles.table = roles.table.noting(f"{count(marked, 'rating')} of {mark:g} taken as not rated")
        return f"{mark:g}"
    roles.table = roles.table.noting(f"{count(marked, 'rating')} of 0: if that means not rated, set not_rated to 0")
    return None


def refuse_possible_ratings(roles: Roles) -> None:
    """Ratings under a name that we do not know must not pass for implicit feedback, where a 1 is as good as a 5."""
    if roles.stated("rating") is not None:
        return
    doubts = [
        column
        for column, numbers in _candidates(roles).items()
        if plain(column) in _VAGUE
        or (numbers.is_between(-1, 10).all() and 1 < numbers.drop_nulls().n_unique() < numbers.count())
    ]
    if doubts:
        choices = f"rating={doubts[0]}, weight={doubts[0]}, or rating= with no column if there is none"
        columns = " or ".join(map(roles.table.sample, doubts[:8]))
        raise roles.table.fault(f"{columns} could be a rating or a weight; set the option columns to {choices}")


def _candidates(roles: Roles) -> dict[str, pl.Series]:
    """The unclaimed columns that hold numbers and might hold opinions."""
    table = roles.table
    wanted = (c for c in roles.free() if not (is_index(c) or plain(c) in _NO_OPINION or _NO_OPINIONS.search(plain(c))))
    columns = {column: survey_numbers(table, column) for column in wanted}
    return {column: numbers for column, numbers in columns.items() if numbers.count() > table.frame[column].count() / 4}
