"""What an analysis asks, and how it is to be run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from omop_pu.core.errors import InputError, suggest
from omop_pu.core.seeds import check_seed
from omop_pu.estimation import METHODS
from omop_pu.study.model import DEFAULT_GAMMA, Strata, Study

DEFAULT_METHODS = ("roc_mixture", "pulscar", "km1", "km2", "tice")


@dataclass(frozen=True)
class Settings:
    methods: tuple[str, ...]
    headline: str
    seed: int
    jobs: int


@dataclass(frozen=True)
class Assumptions:
    """What the estimates depend on, and the fits do not."""

    ppv: float = 1.0
    gamma: float = DEFAULT_GAMMA
    strata: Strata = field(default_factory=Strata)
    min_age: int = 0

    @classmethod
    def of(cls, study: Study) -> Self:
        ppv, gamma = study.condition.positive_predictive_value, study.analysis.max_gamma
        return cls(ppv, gamma, study.strata, study.population.min_age)


def checked_settings(
    methods: Sequence[str] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    headline: str | None = None,
) -> Settings:
    """Unless named, the headline is the chosen method that comes first in `METHODS`."""
    check_seed(seed)
    if jobs is not None and jobs < 1 and jobs != -1:
        raise InputError("The number of jobs must be 1 or more. Leave it out to use every core.")
    given = [methods] if isinstance(methods, str) else methods or DEFAULT_METHODS
    names = {_known(name, [*METHODS, "all"]) for each in given for name in each.split(",")}
    headline = _known(headline, list(METHODS)) if headline else None
    if headline:
        names.add(headline)
    if "roc_mixture" in names:
        # Readers know the published method, so it always stands beside ours.
        names.add("pulscar")
    chosen = tuple(name for name in METHODS if names & {name, "all"})
    return Settings(chosen, headline or chosen[0], seed, jobs or -1)


def _known(spelling: str, choices: list[str]) -> str:
    name = spelling.strip().lower().replace("-", "_")
    if name not in choices:
        raise InputError(f'Unknown method "{spelling}". {suggest(name, choices)}')
    return name
