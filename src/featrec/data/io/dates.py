"""Dates and epoch times, as seconds since 1970. A time with no zone is taken as UTC.

The grammar runs in Polars. dateutil takes about eight times as long for each value, and guesses cell by cell whether
the day comes first.
"""

import re

import polars as pl

from featrec.data.io.table import Table

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
SPREADSHEET_1970 = 25_569
_SAMPLE = 100
_PLAIN = r"""(?x)^
    (?: (?P<iso>[0-9]{4}-[0-9]{2}-[0-9]{2}) | [0-9]{1,2} (?P<mark>[./]) [0-9]{1,2} [./] [12][0-9]{3} )
    (?: (?P<gap>[\x20T]) [0-9]{1,2}:[0-9]{2} (?P<seconds>:[0-9]{2} (?:\.(?P<fraction>[0-9]+))?)? (?P<zone>Z)? )? $"""
_SPELLING = r"""(?xi)^
    (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)?
    (?<a>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)? (?<mark>[-/.,\s])[.,\s]*
    (?<b>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)? [-/.,\s]+
    (?<c>[0-9]{1,4})
    (?: (?:T|,?\s+(?:at\s)?) (?<hour>[0-9]{1,2}) [:.] (?<minute>[0-5][0-9])
        (?:[:.](?<second>[0-6][0-9](?:[.,][0-9]+)?))? \s* (?<half>[ap])?(?:\.?m\.?)? )?
    \s* (?:Z|UTC|GMT)? (?:(?<sign>[+-])(?<zone>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)? (?:\sUTC)? $"""


def parse_dates(table: Table, column: str, day_first: bool | None) -> pl.Series:
    """A column of dates that may have gaps, as seconds. Null where a cell is blank or no date."""
    cells = table.frame[column]
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.epoch("us") / 1e6
    return from_text(table, cells.cast(pl.String), day_first)[0]


def from_numbers(values: pl.Series) -> tuple[pl.Series, str]:
    """The unit follows from the size: 1e11 is the year 5138 in seconds, and 1973 in milliseconds."""
    low, high = values.min(), values.max()
    if not (isinstance(low, float) and isinstance(high, float)):
        return values, "no numbers"
    for size, layout in ((1, "%Y%m%d"), (10**6, "%Y%m%d%H%M%S")):
        if 19000101 * size <= low <= high <= 21001231 * size:
            dates = values.cast(pl.Int64).cast(pl.String).str.to_datetime(layout, strict=False)
            if dates.null_count() == values.null_count():
                return dates.dt.epoch("s").cast(pl.Float64), "digits of a date"
    if SPREADSHEET_1970 <= low <= high < 60_000:
        return ((values - SPREADSHEET_1970) * 86_400).round(3), "spreadsheet days"
    for unit, scale in (("nanoseconds", 1e9), ("microseconds", 1e6), ("milliseconds", 1e3)):
        if high >= 1e8 * scale:
            # One column may mix units, as when a client sends milliseconds to a log of seconds.
            mixed = values.is_between(5e8, 4e9)
            return (values / scale).zip_with(~mixed.fill_null(False), values), f"epoch {unit}"
    return values, "epoch seconds"


def _all_in(layout: str, cells: pl.Series) -> pl.Series | None:
    """The seconds, if every cell has this layout. Failing cells are slow, so in a long column a sample goes first."""
    if len(cells) > _SAMPLE and _all_in(layout, cells.gather_every(len(cells) // _SAMPLE + 1)) is None:
        return None
    dates = cells.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    return None if dates.null_count() else dates.dt.epoch("us") / 1e6


def _from_layout(cells: pl.Series, day_first: bool | None) -> tuple[pl.Series, bool | None] | None:
    """Nearly every large export has one plain layout throughout, which Polars reads far faster than `_SPELLING`."""
    first = re.match(_PLAIN, cells[0] or "")
    if first is None or not cells.str.contains(_PLAIN).all():  # Polars would also take 10:5 for a time.
        return None
    clock = (f"{first['gap']}%H:%M" if first["gap"] else "") + (":%S" if first["seconds"] else "")
    fixed = {3: ".%3f", 6: ".%6f"}.get(len(first["fraction"] or ""), "")  # Several times as fast as any length.
    fractions = (fixed, "%.f") if first["seconds"] else ("",)

    def read(date: str) -> pl.Series | None:
        attempts = (_all_in(date + clock + fraction + (first["zone"] or ""), cells) for fraction in fractions)
        return next((seconds for seconds in attempts if seconds is not None), None)

    if first["iso"]:
        return None if (seconds := read("%Y-%m-%d")) is None else (seconds, day_first)
    dates = {True: first["mark"].join(["%d", "%m", "%Y"]), False: first["mark"].join(["%m", "%d", "%Y"])}
    orders = (True, False) if day_first is None else (day_first,)
    fitting = [(seconds, order) for order in orders if (seconds := read(dates[order])) is not None]
    return fitting[0] if len(fitting) == 1 else None


def from_text(table: Table, cells: pl.Series, day_first: bool | None) -> tuple[pl.Series, bool | None]:
    if plain := _from_layout(cells, day_first):
        return plain
    spellings = cells.drop_nulls().unique()
    parts = spellings.str.extract_groups(_SPELLING).struct.unnest()
    by_day, by_month = (parts.select(_seconds(order)).to_series() for order in (True, False))
    if day_first is None and (differ := by_day.ne_missing(by_month)).any():
        could_be_year_first = spellings.str.contains(r"^[0-9]{2}-[0-9]{2}-[0-9]{2}\b").any()
        dotted = (parts["mark"] == ".").all()  # With dots, the day comes first by custom.
        if could_be_year_first or (by_day.count() == by_month.count() and not dotted):
            unclear = cells.is_in(spellings.filter(differ).implode())
            table.refuse(cells.name, unclear, "could have the day or the month first; set the option day_first")
        day_first = by_day.count() >= by_month.count()
    seconds = by_day if day_first else by_month
    return cells.replace_strict(spellings, seconds, default=None, return_dtype=pl.Float64), day_first


def _seconds(day_first: bool) -> pl.Expr:
    """The time that the groups of `_SPELLING` stand for, or null. `day_first` settles what the spelling does not."""
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first = a.str.contains("^[0-9]{4}$")
    day_leads = ~a.str.contains("^[A-Za-z]") & (b.str.contains("^[A-Za-z]") | day_first)
    year = whole(pl.when(year_first).then(a).otherwise(c))
    year = pl.when(year < 69).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    month = pl.when(year_first | day_leads).then(b).otherwise(a)
    named = month.str.slice(0, 3).str.to_lowercase().replace_strict(_MONTHS, range(1, 13), default=None)
    day = whole(pl.when(year_first).then(c).when(day_leads).then(a).otherwise(b))

    hour, half = whole(pl.col("hour")).fill_null(0), pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_not_null()).then(hour % 12 + 12 * (half == "p")).when(hour <= 24).then(hour)
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    zone = (60 * whole(pl.col("zone")) + whole(pl.col("zone_minute")).fill_null(0)).fill_null(0)
    minute = whole(pl.col("minute")).fill_null(0) - pl.when(pl.col("sign") == "-").then(-zone).otherwise(zone)
    return midnight(year, pl.coalesce(whole(month), named), day) + 3600 * hour + 60 * minute + second


def whole(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Int64, strict=False)


def midnight(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    """Null for a day that does not exist, where `pl.date` would raise."""
    return pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False).dt.epoch("s")
