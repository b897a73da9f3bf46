"""What a study asks, as validated and immutable values."""

import re
import tomllib
from datetime import date, datetime, time
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StrictBool,
    StrictInt,
    StrictStr,
    model_validator,
)

from omop_pu.core.errors import suggest
from omop_pu.study.reference import ReferenceTest
from omop_pu.study.sections import (
    ConceptIds,
    ConceptSet,
    MayBeCohort,
    Section,
    SqlFeature,
    distinct,
)
from omop_pu.study.strata import Strata as Strata

MAX_DAYS = 50_000
MAX_PATTERNS = 2_000
MAX_SQL_FEATURES = 50
MAX_DEFINITIONS = 20
LONGEST_NAME = 60
MAX_ROUNDING = 100
DEFAULT_GAMMA = 0.7
FIRST_YEAR, LAST_YEAR = 1800, 2999

DomainName = Literal[
    "demographics", "visit", "condition", "drug", "procedure", "measurement", "observation"
]


@cache
def presets() -> dict[str, dict[str, Any]]:
    """The built-in conditions by name."""
    entries = sorted(
        files("omop_pu.study").joinpath("presets").iterdir(), key=lambda entry: entry.name
    )
    return {
        entry.name.removesuffix(".toml"): tomllib.loads(entry.read_text(encoding="utf-8"))
        for entry in entries
        if entry.name.endswith(".toml")
    }


def _read_date(value: object) -> date:
    if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d([T ]00:00:00)?", value.strip()):
        try:
            value = datetime.fromisoformat(value.strip())
        except ValueError:
            raise ValueError(f"{value} is not a day of the calendar. Write YYYY-MM-DD.") from None
    if isinstance(value, datetime) and value.time() == time.min:
        value = value.date()
    if isinstance(value, datetime) or not isinstance(value, date):
        raise ValueError(f"cannot read {value} as a day. Write YYYY-MM-DD, such as 2018-01-31.")
    if not FIRST_YEAR <= value.year <= LAST_YEAR:
        raise ValueError(f"use a year from {FIRST_YEAR} to {LAST_YEAR}, not {value.year}.")
    return value


def _read_pattern(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(
            f'write the code {value} in quotes, as in "296.20": a number loses its zeros.'
        )
    pattern = value.strip()
    stem = pattern.removesuffix("*")
    if "*" in stem or stem.strip(". ")[:1] in ("", "?"):
        raise ValueError(f'"{value}" must be a code, or the start of one and then *: "F43.1*".')
    if re.search(r"[^!-~]|[,-]", stem) or len(stem) > 50:
        raise ValueError(f'{value!r} is not one code. List each on its own: ["F32*", "F33*"].')
    return pattern


def _read_lookback(value: object) -> object:
    if value == "all" or (type(value) is int and 0 <= value <= MAX_DAYS):
        return value
    raise ValueError(f'write a number of days from 0 to {MAX_DAYS}, or "all".')


def _read_domain(value: object) -> str:
    name = str(value).strip().lower()
    if name not in get_args(DomainName):
        raise ValueError(f'unknown domain "{value}". {suggest(name, get_args(DomainName))}')
    return name


Day = Annotated[date, BeforeValidator(_read_date)]
Patterns = Annotated[
    tuple[Annotated[str, BeforeValidator(_read_pattern)], ...],
    Field(max_length=MAX_PATTERNS),
    AfterValidator(distinct),
]


class Period(Section):
    """The study period.

    Attributes
    ----------
    start, end : date
        Its first and last day, both included.
    """

    start: Day
    end: Day

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.end < self.start:
            raise ValueError(
                f"the end ({self.end}) is before the start ({self.start}). Swap or correct them."
            )
        return self


class Population(MayBeCohort):
    min_age: StrictInt = Field(default=0, ge=0, le=150)
    min_observed_days: StrictInt = Field(default=1, ge=1, le=MAX_DAYS)
    prior_observation_days: StrictInt = Field(default=0, ge=0, le=MAX_DAYS)


class Definition(MayBeCohort):
    """Picks persons by their codes, or by a cohort, beside which the codes pick nobody.

    A preset's codes are merged into the lists, which are therefore complete.
    """

    needs_codes_beside_cohort: ClassVar[bool] = False

    preset: StrictStr | None = None
    icd10cm: Patterns = ()
    icd9cm: Patterns = ()
    icd10: Patterns = ()
    source_concept_ids: ConceptIds = ()
    concept_set: ConceptSet | None = None
    concept_ids: ConceptIds = ()
    descendants: StrictBool = True
    min_code_days: StrictInt = Field(default=1, ge=1, le=MAX_DAYS)
    lookback_days: Annotated[int | Literal["all"], BeforeValidator(_read_lookback)] = 0

    @model_validator(mode="before")
    @classmethod
    def _merge_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("preset"), str):
            return given
        name = re.sub(r"[ -]", "_", given["preset"].strip().lower())
        if name not in presets():
            raise ValueError(f'unknown preset "{given["preset"]}". {suggest(name, presets())}')
        merged = {**given, "preset": name}
        for key in ("icd10cm", "icd9cm", "concept_ids"):
            own = given.get(key, ())
            if isinstance(own, list | tuple):
                merged[key] = [*presets()[name].get(key, ()), *own]
        return merged

    @model_validator(mode="after")
    def _names_a_code(self) -> Self:
        if self.cohort and self.min_code_days > 1:
            raise ValueError("a cohort's entries have no code days. Remove min_code_days.")
        patterns = self.icd10cm or self.icd9cm or self.icd10
        in_sets = any(each.side(excluded=False) for each in self.concept_sets)
        if patterns or self.concept_ids or self.source_concept_ids or in_sets:
            return self
        if self.cohort and not self.needs_codes_beside_cohort:
            return self
        keys = "a preset, icd10cm, icd9cm, icd10, concept_ids, source_concept_ids or concept_set"
        if self.cohort:
            raise ValueError(
                "the concepts that define the cohort are unknown, and would give the label away "
                f"as features. Name them beside it with {keys}."
            )
        raise ValueError(f"no code is named. Give {keys}.")

    @property
    def concept_sets(self) -> tuple[ConceptSet, ...]:
        """The condition's concept sets, with those that define its cohort."""
        own = (self.concept_set,) if self.concept_set else ()
        return own + (self.atlas_cohort.concept_sets if self.atlas_cohort else ())

    @property
    def label(self) -> str:
        """A short name for use in a sentence."""
        return presets()[self.preset]["label"] if self.preset else "the condition"


class Condition(Definition):
    """Beside a cohort the codes label nobody: they name what the features must not see."""

    needs_codes_beside_cohort: ClassVar[bool] = True
    positive_predictive_value: float = Field(default=1.0, gt=0, le=1, strict=True)


def _well_named(definitions: dict[str, Definition]) -> dict[str, Definition]:
    if len(definitions) > MAX_DEFINITIONS:
        raise ValueError(f"there are {len(definitions)}. Give at most {MAX_DEFINITIONS}.")
    for name in definitions:
        if not (0 < len(name) <= LONGEST_NAME and name.isprintable() and name == name.strip()):
            raise ValueError(
                f"{name[:LONGEST_NAME]!r} cannot be a name. Write 1 to {LONGEST_NAME} characters "
                "on one line, with no space at either end."
            )
    return definitions


NamedDefinitions = Annotated[dict[str, Definition], AfterValidator(_well_named)]


class FeatureSettings(Section):
    exclude_concept_ids: ConceptIds = ()
    exclude_concept_set: ConceptSet | None = None
    exclude_domains: Annotated[
        tuple[Annotated[DomainName, BeforeValidator(_read_domain)], ...], AfterValidator(distinct)
    ] = ()
    sql: tuple[SqlFeature, ...] = Field(default=(), max_length=MAX_SQL_FEATURES)

    @model_validator(mode="after")
    def _leaves_a_feature(self) -> Self:
        if len(self.exclude_domains) == len(get_args(DomainName)) and not self.sql:
            raise ValueError("every domain is excluded, which leaves no feature. Keep one.")
        return self

    def uses(self, domain: str) -> bool:
        return domain.lower() not in self.exclude_domains


class AnalysisSettings(Section):
    methods: tuple[StrictStr, ...] = ()
    headline: StrictStr | None = None
    max_gamma: float = Field(default=DEFAULT_GAMMA, ge=0, le=2, strict=True)


class ReportSettings(Section):
    min_cell_count: StrictInt = Field(default=5, ge=0)
    round_counts_to: StrictInt = Field(default=0, ge=0, le=MAX_ROUNDING)


class Study(Section):
    """A validated study, with one attribute for each section of the study file.

    Make one with `load_study`, `parse_study` or `preset_study`.

    Attributes
    ----------
    name : str
        The report's title.
    period : Period
        The days over which prevalence is measured.
    population : Population
        Who is in the denominator.
    condition : Condition
        The codes or cohort that label a person as a coded case.
    features : FeatureSettings
        What the classifier may see.
    analysis : AnalysisSettings
        The estimators and their assumptions.
    strata : Strata
        The groups that get estimates of their own, and any standard population.
    report : ReportSettings
        How small counts are hidden and rounded.
    reference : ReferenceTest or None
        A test or survey in the CDM that says who is a case.
    algorithms : dict of str to Definition
        The phenotype algorithms to evaluate, by name.
    """

    name: StrictStr = Field(default="Prevalence study", min_length=1, max_length=200)
    period: Period
    population: Population = Population()
    condition: Condition
    features: FeatureSettings = FeatureSettings()
    analysis: AnalysisSettings = AnalysisSettings()
    strata: Strata = Strata()
    report: ReportSettings = ReportSettings()
    reference: ReferenceTest | None = None
    algorithms: NamedDefinitions = Field(default={})

    def __hash__(self) -> int:
        return hash((self.name, self.period, self.condition))

    @property
    def reference_concept_ids(self) -> tuple[int, ...]:
        """The concepts of the reference test, which leave the features."""
        return self.reference.concept_ids if self.reference else ()

    def with_condition(self, definition: Definition) -> Self:
        """The same period and population, with another definition as the condition."""
        return self.model_copy(update={"condition": Condition.model_construct(**dict(definition))})
