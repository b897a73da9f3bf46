"""The kinds of feature. A feature's id is `concept_id * 1000 + analysis id`.

The analysis ids are our own: they count days, where those of FeatureExtraction count records.
Where a concept has a feature for each of its units or answers, the nth adds n * 10^13 to the id.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from omop_pu.cdm.values import Feature

ID_FACTOR = 1000
FIRST_OWN_ID, OWN_DOMAIN = 901, "Own SQL"
VARIANT_FACTOR = 10**10


@dataclass(frozen=True)
class Analysis:
    id: int
    domain: str
    measure: str


@dataclass(frozen=True)
class Domain:
    """`measures` are the analyses of the template's columns after person and concept."""

    table: str
    template: str
    measures: tuple[Analysis, ...]
    answers: Analysis | None = None
    """For a table of results: the days on which each concept was the value."""

    @property
    def extremes(self) -> tuple[Analysis, ...]:
        """The measures that depend on the unit."""
        return self.measures[1:3]

    @property
    def name(self) -> str:
        return self.measures[0].domain


@dataclass(frozen=True)
class Variant:
    """One unit or one answer of a concept. `wording` has a place for the qualifier's name."""

    concept_id: int
    qualifier_id: int
    wording: str


def _with_values(table: str, first_id: int, domain: str) -> Domain:
    measures = ("days", "highest value", "lowest value", "above range", "below range")
    analyses = tuple(Analysis(first_id + i, domain, measure) for i, measure in enumerate(measures))
    answers = Analysis(first_id + len(measures), domain, "days")
    return Domain(table, "concept_values", analyses, answers)


AGE = Analysis(951, "Demographics", "age")
SEX = Analysis(952, "Demographics", "sex")
RACE = Analysis(953, "Demographics", "race")
ETHNICITY = Analysis(954, "Demographics", "ethnicity")
OBSERVED_DAYS = Analysis(955, "Demographics", "days observed")
VISIT_DAYS = Analysis(956, "Visit", "days with any visit")

VISITS = Domain("visit_occurrence", "concept_days", (Analysis(960, "Visit", "days"),))
DOMAINS = (
    VISITS,
    Domain("condition_occurrence", "concept_days", (Analysis(961, "Condition", "days"),)),
    Domain("drug_exposure", "ingredient_days", (Analysis(962, "Drug", "days"),)),
    Domain("procedure_occurrence", "concept_days", (Analysis(963, "Procedure", "days"),)),
    _with_values("measurement", 970, "Measurement"),
    _with_values("observation", 980, "Observation"),
)

_PER_PERSON = (AGE, SEX, RACE, ETHNICITY, OBSERVED_DAYS, VISIT_DAYS)
_PER_CONCEPT = tuple(
    each for domain in DOMAINS for each in (*domain.measures, domain.answers) if each
)
_BY_ID = {analysis.id: analysis for analysis in _PER_PERSON + _PER_CONCEPT}


def own_analyses(names: Sequence[str]) -> list[Analysis]:
    return [Analysis(id_, OWN_DOMAIN, name) for id_, name in enumerate(names, FIRST_OWN_ID)]


def domain_of(feature_id: int) -> str:
    analysis = _BY_ID.get(feature_id % ID_FACTOR)
    return analysis.domain if analysis else OWN_DOMAIN


def variant_of(feature_id: int, variants: Mapping[int, Variant]) -> Variant:
    return variants.get(feature_id) or Variant(feature_id // ID_FACTOR, 0, "")


def describe_features(
    ids: list[int],
    names: dict[int, str | None],
    own: Sequence[Analysis],
    variants: Mapping[int, Variant],
) -> tuple[Feature, ...]:
    """Name each feature, adding its concept id only where two names would be equal."""
    by_id = _BY_ID | {analysis.id: analysis for analysis in own}
    parts = [(variant_of(id_, variants), by_id[id_ % ID_FACTOR]) for id_ in ids]

    def name(variant: Variant, analysis: Analysis) -> str:
        if not variant.concept_id:
            return f"{analysis.domain}: {analysis.measure}"
        subject, qualifier = (
            names.get(id_) or f"concept {id_}" for id_ in (variant.concept_id, variant.qualifier_id)
        )
        subject += variant.wording.format(qualifier)
        return f"{analysis.domain}: {subject} ({analysis.measure})"

    def with_ids(text: str, variant: Variant) -> str:
        qualifier = f", {variant.qualifier_id}" if variant.qualifier_id else ""
        return text if uses[text] == 1 else f"{text} [{variant.concept_id}{qualifier}]"

    plain = [name(*part) for part in parts]
    uses = Counter(plain)
    return tuple(
        Feature(id_, with_ids(text, variant), analysis.domain, variant.concept_id)
        for id_, text, (variant, analysis) in zip(ids, plain, parts, strict=True)
    )
