"""The choice, among sites that exclude each other, of a set that is whole and chemically possible.

It is a local search. Each move clears a few sites, puts in one that was left out, and grows the rest back
along their bonds. Nothing is random or timed, so a file always gives the same atoms.
"""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

# A site costs 1 and a bond gives it back, so that size counts for nothing and a closed ring for one.
_TOTAL_WEIGHT, _ELEMENT_WEIGHT, _OCCUPANCY_WEIGHT, _STRAIN_WEIGHT = 1.2, 0.4, 0.5, 0.02
# A chance bond does not make a minor alternative better than a major one.
_LOYALTY = 6.0
_IDEAL_COSINE = -0.5
_REGION = 48
_MAX_STEPS = 400_000
_NOISE = 1e-6


class Arm(NamedTuple):
    """A bond that a site may have."""

    other: int
    direction: tuple[float, float, float]
    covalent: bool


class Site(NamedTuple):
    occupancy: float
    rivals: list[int]
    """The sites that cannot be there with it."""
    arms: list[Arm]
    capacity: int
    """Of covalent bonds."""
    narrowest: float
    """The cosine of the smallest angle between them."""
    pools: tuple[int, int]
    """The counts that it adds to: that of its molecule, and that of its element there."""


@dataclass
class Selection:
    sites: list[Site]
    units: list[list[int]]
    """The sites to choose from, in parts that stay or go as one, the most favoured first."""
    quotas: list[float]
    """For each pool, the count that the occupancies give."""
    present: list[bool]
    """At first the sites that are certain; after `solve`, the chosen ones too."""

    def solve(self) -> list[bool]:
        self._counts = [0] * len(self.quotas)
        self._blocked = [0] * len(self.sites)
        self._bonds: list[list[Arm]] = [[] for _ in self.sites]
        self._steps = 0
        for site, present in enumerate(self.present):
            if present:
                self._bonds[site] = [arm for arm in self.sites[site].arms if self.present[arm.other]]
        self._unit_of = {site: number for number, unit in enumerate(self.units) for site in unit}
        self._bonded = [
            self._units_of(arm.other for site in unit for arm in self.sites[site].arms) for unit in self.units
        ]
        self._rivals = [
            self._units_of(other for site in unit for other in self.sites[site].rivals) for unit in self.units
        ]
        self._fill(range(len(self.units)), [])
        limit = self._steps + _MAX_STEPS
        improved = True
        while improved:
            improved = False
            for links in ([self._rivals], [self._rivals, self._bonded]):
                for seed in sorted(range(len(self.units)), key=self._is_at_quota):
                    if self._steps < limit and not self._has(seed):
                        improved |= self._try(seed, _around(seed, links))
        return self.present

    def _units_of(self, sites: Iterable[int]) -> list[int]:
        return sorted({self._unit_of[site] for site in sites if site in self._unit_of})

    def _has(self, unit: int) -> bool:
        return self.present[self.units[unit][0]]

    def _is_at_quota(self, unit: int) -> bool:
        return all(
            abs(self._counts[pool] - self.quotas[pool]) < 0.5
            for pool in self.sites[self.units[unit][0]].pools
        )

    def _try(self, seed: int, region: list[int]) -> bool:
        """Grow the region anew from the seed, and keep that if it is better."""
        before = [unit for unit in region if self._has(unit)]
        change = -sum(self._take_out(unit) for unit in before)
        after: list[int] = []
        if (cost := self._cost(seed)) < math.inf:
            self._put_in(seed)
            after.append(seed)
            change += cost + self._fill(sorted(region), after)
            if change + _LOYALTY * sum(map(self._occupancy_lost, before)) < -_NOISE:
                return True
        for unit in after:
            self._take_out(unit)
        for unit in before:
            self._put_in(unit)
        return False

    def _occupancy_lost(self, unit: int) -> float:
        """To the rivals that have replaced it."""
        own, *rivals = (
            self.sites[self.units[each][0]].occupancy
            for each in [unit, *filter(self._has, self._rivals[unit])]
        )
        return len(self.units[unit]) * max(own - max(rivals, default=own), 0)

    def _fill(self, units: Iterable[int], added: list[int]) -> float:
        """Add the units that are worth it, the most occupied first. Returns the change in cost."""
        allowed, total = set(units), 0.0
        queue = [self._entry(unit) for unit in allowed if not self._has(unit)]
        heapq.heapify(queue)
        while queue:
            entry = heapq.heappop(queue)
            *_, unit, cost = entry
            if cost >= 0 or self._has(unit):
                continue
            if (now := self._entry(unit)) != entry:
                heapq.heappush(queue, now)
                continue
            self._put_in(unit)
            added.append(unit)
            total += cost
            for other in self._bonded[unit]:
                if other in allowed and not self._has(other):
                    heapq.heappush(queue, self._entry(other))
        return total

    def _entry(self, unit: int) -> tuple[float, float, int, float]:
        cost, sites = self._cost(unit), self.units[unit]
        return -round(self.sites[sites[0]].occupancy, 2), round(cost / len(sites), 4), unit, cost

    def _cost(self, unit: int) -> float:
        """Of adding it; infinite if it cannot be there."""
        *first, last = self.units[unit]
        if any(self._blocked[site] for site in self.units[unit]):
            return math.inf
        total = 0.0
        for site in first:
            total += self._site_cost(site)
            self._set(site, True)
        total += self._site_cost(last)
        for site in first:
            self._set(site, False)
        return total

    def _put_in(self, unit: int) -> None:
        for site in self.units[unit]:
            self._set(site, True)

    def _take_out(self, unit: int) -> float:
        """Returns what it had cost."""
        total = 0.0
        for site in reversed(self.units[unit]):
            self._set(site, False)
            total += self._site_cost(site)
        return total

    def _set(self, site: int, present: bool) -> None:
        own, step = self.sites[site], 1 if present else -1
        self.present[site] = present
        for rival in own.rivals:
            self._blocked[rival] += step
        for pool in own.pools:
            self._counts[pool] += step
        if present:
            self._bonds[site] = [arm for arm in own.arms if self.present[arm.other]]
            for other, (x, y, z), covalent in self._bonds[site]:
                self._bonds[other].append(Arm(site, (-x, -y, -z), covalent))
        else:
            for other, _, _ in self._bonds[site]:
                self._bonds[other] = [arm for arm in self._bonds[other] if arm.other != site]

    def _site_cost(self, site: int) -> float:
        self._steps += 1
        own = self.sites[site]
        cost = 1 - _OCCUPANCY_WEIGHT * (own.occupancy - 0.49)
        for pool, weight in zip(own.pools, (_TOTAL_WEIGHT, _ELEMENT_WEIGHT), strict=True):
            over = self._counts[pool] - self.quotas[pool]
            cost += weight * (abs(over + 1) - abs(over))
        bonds: list[Arm] = []
        for arm in own.arms:
            other, (x, y, z), covalent = arm
            if self.present[other]:
                cost += _strain(own, bonds, arm.direction, covalent) - (1 if covalent else 0.5)
                cost += _strain(self.sites[other], self._bonds[other], (-x, -y, -z), covalent)
                bonds.append(arm)
        return cost


def _around(seed: int, links: list[list[list[int]]]) -> list[int]:
    """The units nearest to the seed."""
    region = [seed]
    for unit in region:
        if len(region) < _REGION:
            region += sorted({other for link in links for other in link[unit]} - set(region))
    return region


def _strain(centre: Site, bonds: list[Arm], direction: tuple[float, float, float], covalent: bool) -> float:
    """Of one more bond at an atom; infinite if it has no room."""
    x, y, z = direction
    strain, held = 0.0, 0
    for _, (u, v, w), also_covalent in bonds:
        if covalent == also_covalent and centre.capacity:
            cosine = x * u + y * v + z * w
            held += 1
            if covalent and (cosine > centre.narrowest or held >= centre.capacity):
                return math.inf
            strain += _STRAIN_WEIGHT * (cosine - _IDEAL_COSINE) ** 2
    return strain
