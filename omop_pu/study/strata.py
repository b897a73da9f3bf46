"""The strata that a study asks for, and its standard population."""

from datetime import date, timedelta
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictInt, StrictStr, model_validator

from omop_pu.core.errors import suggest
from omop_pu.study.definitions import MAX_DAYS, Definition, Section, distinct, read_date, well_named

MAX_AGE = 150
MAX_AGE_GROUPS = 30
DEFAULT_AGE_GROUPS = (18, 40, 65)

BUILT_IN = ("sex", "age_group", "race", "ethnicity", "year", "care_site")
USE_OF_CARE, LEADING_FEATURES = "use of care", "leading features"
RESERVED = (*BUILT_IN, "age", USE_OF_CARE)
COHORT = "cohort"
"""The stratum of the arms, where the population has several cohort ids."""
Age = Annotated[StrictInt, Field(ge=0, le=MAX_AGE)]
Stratification = Annotated[tuple[StrictStr, ...], Field(min_length=1), AfterValidator(distinct)]


class StandardCell(Section):
    """Both ages are included. No `sex` means both, and no `to_age` no upper limit."""

    sex: Literal["female", "male"] | None = None
    from_age: Age
    to_age: Age | None = None
    weight: float = Field(ge=0, allow_inf_nan=False)

    def weight_within(self, min_age: int, max_age: int | None) -> float:
        """Give the weight of the years within these ages. An open-ended group cannot be cut."""
        if max_age is not None and max_age < self.from_age:
            return 0
        if self.to_age is None:
            return self.weight
        first = max(self.from_age, min_age)
        last = self.to_age if max_age is None else min(self.to_age, max_age)
        return self.weight * (max(last - first + 1, 0) / (self.to_age - self.from_age + 1))


def _read_bound(value: object) -> object:
    if type(value) is int and abs(value) > MAX_DAYS:
        raise ValueError(f"write a date, or a number of days from -{MAX_DAYS} to {MAX_DAYS}.")
    return value if value is None or type(value) is int else read_date(value)


class Group(Definition):
    """Its window's `start` and `end` are dates, or days from the period's first day.

    In a study with follow-up they are days from the index date.
    """

    start: Annotated[StrictInt | date | None, BeforeValidator(_read_bound)] = None
    end: Annotated[StrictInt | date | None, BeforeValidator(_read_bound)] = None

    @model_validator(mode="after")
    def _one_start(self) -> Self:
        if self.start is not None and self.lookback_days:
            raise ValueError("give start or lookback_days, not both.")
        return self

    def window(self, first: date, last: date) -> tuple[date, date]:
        """Its first and last day, for a period with these."""

        def day(bound: date | int) -> date:
            return first + timedelta(bound) if isinstance(bound, int) else bound

        back = date.min if self.lookback_days == "all" else -self.lookback_days
        start = back if self.start is None else self.start
        return day(start), day(last if self.end is None else self.end)

    def days_from_index(self, washout_days: int | Literal["all"]) -> tuple[int | None, int]:
        """Its first and last day, by default the washout and the index date. None is no limit."""
        last = self.end if isinstance(self.end, int) else 0
        if isinstance(self.start, int):
            return self.start, last
        back = self.lookback_days or washout_days
        return None if back == "all" else -back, last


class Strata(Section):
    by: Annotated[tuple[Stratification, ...], AfterValidator(distinct)] = ()
    age_groups: Annotated[
        tuple[Age, ...],
        Field(min_length=1, max_length=MAX_AGE_GROUPS),
        AfterValidator(lambda ages: tuple(sorted(set(ages)))),
    ] = DEFAULT_AGE_GROUPS
    standard_population: tuple[StandardCell, ...] = Field(default=(), max_length=2 * MAX_AGE + 2)
    groups: Annotated[dict[str, Group], AfterValidator(well_named)] = Field(default={})

    def __hash__(self) -> int:
        return hash((self.by, self.age_groups))

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        for name in self.groups:
            if name.lower() in RESERVED:
                raise ValueError(f'"{name}" is a built-in stratum. Give the group another name.')
        known = [*BUILT_IN, COHORT, *self.groups]
        for name in (name for names in self.by for name in names if name not in known):
            raise ValueError(f'unknown stratum "{name}" in by. {suggest(name, known)}')
        return self

    @model_validator(mode="after")
    def _standard_is_complete(self) -> Self:
        check_standard(self.standard_population)
        return self

    @property
    def distinct_by(self) -> list[tuple[str, ...]]:
        """A crossing counts once, in whatever order it names its factors."""
        first: dict[frozenset[str], tuple[str, ...]] = {}
        for names in self.by:
            first.setdefault(frozenset(names), names)
        return list(first.values())


def check_standard(cells: tuple[StandardCell, ...]) -> None:
    if not cells:
        return
    if not any(cell.weight for cell in cells):
        raise ValueError("Every group of the standard population is empty. Give their sizes.")
    sexes = {cell.sex for cell in cells}
    if None in sexes and len(sexes) > 1:
        raise ValueError("Give a sex for every group of the standard population, or for none.")
    ranges = set()
    for sex in sexes:
        ages = sorted(
            (cell.from_age, MAX_AGE if cell.to_age is None else cell.to_age)
            for cell in cells
            if cell.sex == sex
        )
        for first, last in ages:
            if last < first:
                raise ValueError(f"The age group {first} to {last} ends before it starts.")
        for (_, last), (first, _) in pairwise(ages):
            if first != last + 1:
                fault = "twice" if first <= last else "in no group"
                raise ValueError(
                    f"The standard population has age {min(first, last + 1)} {fault}. "
                    'Write groups that follow one another, as in "0-4", "5-9".'
                )
        ranges.add((ages[0][0], ages[-1][1]))
    if len(ranges) > 1:
        raise ValueError("The standard population covers other ages for men than for women.")
