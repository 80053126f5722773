"""The results of bench/compare, held and soak as they are saved, and the ratios drawn from them."""

from statistics import geometric_mean
from typing import Literal, TypedDict

Figure = Literal["seconds", "peak_mib"]

# The rows that the project's first targets were set on. Their work never changes.
CORE = (
    *("batch", "trees", "shuffle", "churn", "churn-big", "handover", "crowd", "pipeline"),
    *("buffers", "large", "grow", "python", "lua", "perl", "jq"),
)


class Row(TypedDict):
    """Each list has one figure for each allocator, the subject's first."""

    name: str
    seconds: list[float]
    peak_mib: list[float]


class Comparison(TypedDict):
    allocators: list[str]
    rounds: int
    rows: list[Row]


class Trace(TypedDict):
    """One allocator's soak, with a sample for each simulated minute.

    What is resident includes the huge pages that are partly purged.
    """

    name: str
    live_mib: list[float]
    resident_mib: list[float]


class SurvivalRow(TypedDict):
    """Each list has one figure for each allocator. What is hidden is part of what is held."""

    name: str
    peak_mib: list[float]
    held_mib: list[float]
    hidden_mib: list[float]


class Survival(TypedDict):
    allocators: list[str]
    runs: int
    rows: list[SurvivalRow]


def mean_survival(rows: list[SurvivalRow]) -> dict[str, list[float]]:
    """The geometric means of the peak and of what is held, for each allocator."""
    figures: tuple[Literal["peak_mib", "held_mib"], ...] = ("peak_mib", "held_mib")
    return {
        figure: [*map(geometric_mean, zip(*(row[figure] for row in rows), strict=True))]
        for figure in figures
    }


def over_first(figures: list[float]) -> list[float]:
    """Each allocator's figure over the subject's, so that above 1 the subject leads."""
    return [figure / figures[0] for figure in figures]


def ratios(row: Row, figure: Figure) -> list[float]:
    return over_first(row[figure])


def mean_ratios(rows: list[Row], figure: Figure) -> list[float]:
    by_allocator = zip(*(ratios(row, figure) for row in rows), strict=True)
    return [geometric_mean(column) for column in by_allocator]


def against_best(row: Row, figure: Figure, allocators: list[str]) -> str:
    """The ratio and the name of the row's best peer."""
    peers = list(zip(ratios(row, figure), allocators, strict=True))[1:]
    return "{:.2f} {}".format(*min(peers)) if peers else ""


def summaries(rows: list[Row]) -> list[Row]:
    """Mean ratios in the shape of rows: for the core, if all of it ran, and for every row."""
    core = [row for row in rows if row["name"] in CORE]
    groups = {"core": core} if len(core) == len(CORE) < len(rows) else {}
    return [
        Row(
            name=f"{label} {len(group)} rows",
            seconds=mean_ratios(group, "seconds"),
            peak_mib=mean_ratios(group, "peak_mib"),
        )
        for label, group in (groups | {"all": rows}).items()
    ]
