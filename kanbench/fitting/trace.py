"""What a fit did, for those who want to check it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Trace:
    """Of one output's search."""

    start: str  # that the best equation descends from
    stop: str  # why the search ended
    generations: int
    work: float  # counted, in about seconds of one core
    tried: dict[str, int]  # edits that were refitted, by kind
    accepted: dict[str, int]
    rows: int  # that the printed constants were fitted on
    outliers: int  # rows that were left out as such
    is_relative: bool  # whether rows were weighted by their relative errors
