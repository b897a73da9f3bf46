"""95% intervals for the population that the database's persons stand for."""

from dataclasses import dataclass

from omop_pu.stats.wilson import wilson_limits


@dataclass(frozen=True)
class Interval:
    estimate: float
    lower: float
    upper: float

    def scaled(self, factor: float) -> "Interval":
        return Interval(factor * self.estimate, factor * self.lower, factor * self.upper)


def proportion_interval(count: int, total: int) -> Interval:
    return Interval(count / total, *wilson_limits(count, total))
