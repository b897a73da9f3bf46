"""What an analysis asks, and how it is to be run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd

from omop_pu.core.errors import InputError, suggest
from omop_pu.core.seeds import check_seed
from omop_pu.estimation import ESTIMATORS
from omop_pu.study.model import DEFAULT_GAMMA, Strata, Study
from omop_pu.validation.answers.evidence import Instrument
from omop_pu.validation.groups import OWN_FACTOR

DEFAULT_METHODS = ("roc_mixture", "repeat_codes", "pulscar", "km1", "km2", "tice")


@dataclass(frozen=True)
class Settings:
    methods: tuple[str, ...]
    headline: str | None
    """None leaves the choice between the mixture and the repeat codes to the evidence."""
    seed: int
    jobs: int


@dataclass(frozen=True)
class Assumptions:
    """What the estimates depend on, and the fits do not."""

    ppv: float = 1.0
    gamma: float = DEFAULT_GAMMA
    strata: Strata = field(default_factory=Strata)
    min_age: int = 0
    columns: tuple[str, ...] = ()
    """Further factors to stratify by, each alone: see `validation.groups.OWN_FACTOR`."""
    instrument: Instrument = field(default_factory=Instrument)
    overrules_codes: bool = False
    """Whether a coded person's result of the reference test counts."""

    @property
    def by(self) -> list[tuple[str, ...]]:
        return [*self.strata.distinct_by, *((name,) for name in self.columns)]

    @classmethod
    def of(cls, study: Study) -> Self:
        ppv, gamma = study.condition.positive_predictive_value, study.analysis.max_gamma
        assumed = cls(ppv, gamma, study.strata, study.population.min_age)
        if test := study.reference:
            instrument = Instrument(test.sensitivity, test.specificity)
            return replace(assumed, instrument=instrument, overrules_codes=test.overrules_codes)
        return assumed

    @classmethod
    def stored(cls, study: Study | None, persons: pd.DataFrame) -> Self:
        """Those of a finished run."""
        own = [name.removeprefix(OWN_FACTOR) for name in persons if name.startswith(OWN_FACTOR)]
        return cls.of(study) if study else cls(columns=tuple(own))


def checked_settings(
    methods: Sequence[str] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    headline: str | None = None,
) -> Settings:
    """Of named methods the first in `ESTIMATORS` leads, unless they hold both lines of evidence."""
    check_seed(seed)
    if jobs is not None and jobs < 1 and jobs != -1:
        raise InputError("The number of jobs must be 1 or more. Leave it out to use every core.")
    given = [methods] if isinstance(methods, str) else methods or DEFAULT_METHODS
    names = {_known(name, [*ESTIMATORS, "all"]) for each in given for name in each.split(",")}
    headline = _known(headline, list(ESTIMATORS)) if headline else None
    if headline:
        names.add(headline)
    if "roc_mixture" in names:
        # Readers know the published method, so it always stands beside ours.
        names.add("pulscar")
    chosen = tuple(name for name in ESTIMATORS if names & {name, "all"})
    if not headline and chosen[:2] != ("roc_mixture", "repeat_codes"):
        headline = chosen[0]
    return Settings(chosen, headline, seed, jobs or -1)


def _known(spelling: str, choices: list[str]) -> str:
    name = spelling.strip().lower().replace("-", "_")
    if name not in choices:
        raise InputError(f'Unknown method "{spelling}". {suggest(name, choices)}')
    return name
