"""The search for edges: the values of a varied name at which the program stops passing.

A value fails if any seed fails there. A scan tries evenly spaced values with one seed each. Where a passing value is
next to a failing one, the gap is halved. Then each end of a passing stretch must pass with every seed, or move inwards.
The search has no state but the runs so far, so it resumes from them, and the number of rigs does not change its answer.

A seed's own run varies all names at once. If it has failed at values that seem to pass, each of them is tried with that
seed. If they do pass, the summary says that they fail together. A later search in the same folder includes the seeds of
earlier ones.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, pairwise

from franka_sim.api.variations import variation
from franka_sim.apps.evaluation.episode import Episode, Trial
from franka_sim.apps.evaluation.stored import Crossing, Edge

SCAN_STEPS = 20
_WIDEST_GAP = 0.04  # of the range, between a passing and a failing value
_MOST_SUSPECTS = 5  # seeds that are tried again at their own values, because the edges do not explain their failure


class Search:
    """What the runs so far say about one name."""

    def __init__(self, name: str, span: Sequence[float], seeds: Sequence[int], probes: Iterable[Episode]) -> None:
        self._name = name
        self._kind = variation(name)
        self._low, self._high = span
        self._seeds = seeds
        self._decimals = 0 if self._kind.whole else min(2 - math.floor(math.log10(self._high - self._low)), 15)
        """Enough for a hundredth of the range."""
        self._runs: dict[float, set[int]] = {}
        self._failures: dict[float, Episode] = {}
        """The run of the lowest seed that fails, at each value that does."""
        for probe in sorted((each for each in probes if each.probe == name), key=lambda each: each.seed):
            self._runs.setdefault(probe.values[name], set()).add(probe.seed)
            if probe.outcome != "success":
                self._failures.setdefault(probe.values[name], probe)

    def wanted(self) -> list[Trial]:
        """The next runs, which may be made in any order. There are none when the search has ended."""
        width = self._high - self._low
        inner = (self._rounded(self._low + width * step / SCAN_STEPS) for step in range(1, SCAN_STEPS))
        grid = enumerate(dict.fromkeys([self._low, *inner, self._high]))
        if scan := [(self._seeds[n % len(self._seeds)], value) for n, value in grid if value not in self._runs]:
            return self.untried(scan)
        closer = []
        for good, bad in self._crossings():
            seed = self._failures[bad].seed  # the likeliest to fail nearby
            if seed not in self._runs[good]:
                closer.append((seed, good))
            elif abs(good - bad) > _WIDEST_GAP * width and (middle := self._rounded((good + bad) / 2)) != bad:
                closer.append((seed, middle))
        ends = dict.fromkeys(end for stretch in self._stretches(passing=True) for end in stretch)
        return self.untried(closer) or self.untried((seed, end) for end in ends for seed in self._seeds)

    def untried(self, points: Iterable[tuple[int, float]]) -> list[Trial]:
        """The trials for those pairs of a seed and a value that have not been run."""
        fresh = ((seed, value) for seed, value in dict.fromkeys(points) if seed not in self._runs.get(value, ()))
        return [Trial(seed, (self._name, value)) for seed, value in fresh]

    def passes(self, value: float) -> bool:
        return any(low <= value <= high for low, high in self._stretches(passing=True))

    def edge(self, finished: bool, allow_reflexes: bool) -> Edge:
        crossings: list[Crossing] = [
            {"passes": good, "fails": bad, "seed": run.seed, "why": why(run, allow_reflexes)}
            for good, bad in self._crossings()
            for run in [self._failures[bad]]
        ]
        passing = self._stretches(passing=True)
        edge: Edge = {
            "verdict": "incomplete",
            "passes": None,
            "fails": None,
            "share": round(sum(high - low for low, high in passing) / (self._high - self._low), 6),
            "crossings": crossings,
            "tried": [(value, value not in self._failures) for value in sorted(self._runs)],
            "seeds": list(self._seeds),
            "summary": f"not searched to its end: {self._amount((self._low, self._high))}",
        }
        if finished:
            edge["passes"] = crossings[0]["passes"] if crossings else self._high if passing else None
            edge["fails"] = crossings[0]["fails"] if crossings else None if passing else self._low
            self._conclude(edge, allow_reflexes)
        subject = self._name.rpartition(".")[0]
        edge["summary"] = f"{subject}: " * bool(subject) + edge["summary"]
        return edge

    def _conclude(self, edge: Edge, allow_reflexes: bool) -> None:
        whole = self._amount((self._low, self._high))
        crossings = edge["crossings"]
        passing = self._stretches(passing=True)
        if not self._failures:
            edge["verdict"], edge["summary"] = "passes", f"passes over the whole range, {whole}"
        elif not passing:
            cause = why(self._failures[self._low], allow_reflexes)
            edge["verdict"], edge["summary"] = "fails", f"fails over the whole range, {whole}: {cause}"
        elif len(crossings) == 1:
            (only,) = crossings
            verb = "trips" if self._failures[only["fails"]].reflexes and not allow_reflexes else "fails"
            edge["verdict"] = "above" if only["fails"] > only["passes"] else "below"
            edge["summary"] = f"{verb} {edge['verdict']} {self._amount([only['passes']])}: {only['why']}"
        elif len(passing) == 1:
            sides = f"below, {crossings[0]['why']}; above, {crossings[1]['why']}"
            edge["verdict"], edge["summary"] = "both", f"passes only at {self._amount(passing[0])}: {sides}"
        else:
            causes = "; ".join(dict.fromkeys(each["why"] for each in crossings[:3]))
            failing = self._amount(*self._stretches(passing=False))
            edge["verdict"] = "not monotonic"
            edge["summary"] = f"not monotonic: fails at {failing}, and passes elsewhere: {causes}"

    def _crossings(self) -> list[tuple[float, float]]:
        """Each passing value with a failing neighbour, and that neighbour."""
        pairs = pairwise(sorted(self._runs))
        failed = self._failures
        return [(b, a) if a in failed else (a, b) for a, b in pairs if (a in failed) != (b in failed)]

    def _stretches(self, passing: bool) -> list[tuple[float, float]]:
        """The first and the last value of each row of passing values, or of failing ones."""
        rows = groupby(sorted(self._runs), lambda value: value not in self._failures)
        return [(row[0], row[-1]) for passed, values in rows if passed == passing for row in [list(values)]]

    def _rounded(self, value: float) -> float:
        return min(max(round(value, self._decimals), self._low), self._high)

    def _amount(self, *spans: Sequence[float]) -> str:
        """Such as "0.5 to 1 and 2.4 kg of undeclared payload"."""
        texts = ([f"{round(value, self._decimals + 1):.12g}" for value in dict.fromkeys(span)] for span in spans)
        return " ".join(filter(None, (" and ".join(map(" to ".join, texts)), self._kind.unit, self._kind.words)))


class Survey:
    """The searches of all the names that have a range. `episodes` are the seeds' own runs, with their drawn values."""

    def __init__(
        self,
        ranges: Mapping[str, Sequence[float]],
        seeds: Sequence[int],
        episodes: Mapping[int, Episode],
        probes: Iterable[Episode],
    ) -> None:
        probes = list(probes)
        searches = {name: Search(name, span, seeds, probes) for name, span in ranges.items() if span[0] < span[1]}
        self._searches = searches
        failed = (episodes[seed] for seed in seeds if seed in episodes and episodes[seed].outcome != "success")
        self.unexplained = [
            run
            for run in failed
            if all(name in run.values and each.passes(run.values[name]) for name, each in searches.items())
        ]
        """The seeds' failed runs of which each value passes on its own."""
        self._wanted = {name: search.wanted() for name, search in searches.items()}
        if not any(self._wanted.values()):  # such a seed may have found a fault that the scan has stepped over
            suspects = self.unexplained[:_MOST_SUSPECTS]
            for name, search in searches.items():
                self._wanted[name] = search.untried((run.seed, run.values[name]) for run in suspects)

    def wanted(self) -> list[Trial]:
        return [trial for trials in self._wanted.values() for trial in trials]

    def edges(self, allow_reflexes: bool) -> dict[str, Edge]:
        return {name: each.edge(not self._wanted[name], allow_reflexes) for name, each in self._searches.items()}


def why(run: Episode, allow_reflexes: bool) -> str:
    """Why a run has failed, in a few words. A mishap comes before what follows from it, such as an exit status."""
    if allow_reflexes or not run.mishaps:
        return run.reason
    breach = run.breach
    axis = re.search(r"\b(?:along|about) [xyz]\b", breach["quantity"]) if breach else None
    place = f", {axis[0]}" if axis else f", joint {breach['joint']}" if breach and breach["joint"] else ""
    return run.mishaps[0].splitlines()[0].removeprefix("arm: ") + place
