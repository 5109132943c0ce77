"""The best equation found at each size."""

import math
from collections.abc import Iterable

from kanbench.fitting.search.objective import Candidate


class Archive:
    def __init__(self, candidates: Iterable[Candidate] = ()) -> None:
        self._by_size: dict[int, Candidate] = {}
        self._closest: dict[int, Candidate] = {}  # by their deviance alone
        for candidate in candidates:
            self.add(candidate)

    def add(self, candidate: Candidate) -> None:
        """Of two with the same size and score, the earlier stays."""
        rival = self._by_size.get(candidate.size)
        if candidate.score < (rival.score if rival else math.inf):
            self._by_size[candidate.size] = candidate
        if (
            candidate.score < math.inf
            and candidate.deviance <= self._closest.get(candidate.size, candidate).deviance
        ):
            self._closest[candidate.size] = candidate

    def closest(self) -> list[Candidate]:
        """Shortest first, those that fit the rows more closely than every shorter one."""
        found: list[Candidate] = []
        for _, candidate in sorted(self._closest.items()):
            if not found or candidate.deviance < found[-1].deviance:
                found.append(candidate)
        return found

    def best(self, max_size: float = math.inf) -> Candidate | None:
        within = (candidate for size, candidate in self._by_size.items() if size <= max_size)
        return min(within, key=lambda candidate: (candidate.score, candidate.size), default=None)

    def front(self, without_price: bool = False) -> list[Candidate]:
        """Shortest first, those with a lower score than every shorter one. Without the price of their length,
        the front goes on past the best equation."""
        front, bar = [], math.inf
        for _, candidate in sorted(self._by_size.items()):
            if (score := candidate.score - without_price * candidate.length) < bar:
                front.append(candidate)
                bar = score
        return front

    def members(self) -> list[Candidate]:
        """Those on either front and, past the best equation, those that fit the rows more closely."""
        front = self.front()
        longer = [candidate for candidate in self.closest() if front and candidate.size > front[-1].size]
        both = {candidate.size: candidate for candidate in front + self.front(without_price=True) + longer}
        return [candidate for _, candidate in sorted(both.items())]
