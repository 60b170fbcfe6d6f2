"""Times in words. A time is a day, a year or a plain number, as the user's table has it."""

from rankshift_assets.analysis.monitoring.stream import Time

YEARS = range(1900, 2300)


def plain(time: Time) -> str:
    """Return a day or a number as it stands in a table."""
    return time if isinstance(time, str) else f"{time:.12g}"


def named(time: Time) -> str:
    """Return a time as it follows "since" or "up to": "2024-03-01", "2007" or "the time 150"."""
    return plain(time) if isinstance(time, str) or time in YEARS else f"the time {plain(time)}"


def since(time: Time | None) -> str:
    """Return words such as " since 2024-03-01", with the space before them, or an empty text for no time."""
    return "" if time is None else f" since {named(time)}"


def last_named(time: Time, years_per_time: int | None) -> str:
    """Return a time as it follows "up to". A year that stands for a group of years reads "the years 2020 to 2022"."""
    if isinstance(time, str) or years_per_time is None or years_per_time == 1:
        return named(time)
    return f"the years {plain(time)} to {plain(time + years_per_time - 1)}"


def span(first: Time, last: Time, years_per_time: int | None) -> str:
    """Return a span of time for a title, such as "2008 to 2022". The last year may stand for a group of years."""
    if not isinstance(last, str) and years_per_time:
        last += years_per_time - 1
    if first == last:
        return named(first)
    words = f"{plain(first)} to {plain(last)}"
    return words if isinstance(first, str) or first in YEARS else f"times {words}"


def when(time: Time) -> str:
    """Return a time with its preposition: "on 2024-03-01", "in 2007" or "at the time 150"."""
    if isinstance(time, str):
        return f"on {time}"
    return f"in {plain(time)}" if time in YEARS else f"at {named(time)}"
