"""The kinds of feature. A feature's id is `concept_id * 1000 + analysis id`.

The analysis ids are our own: they count days, where those of FeatureExtraction count records.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from omop_pu.cdm.values import Feature

ID_FACTOR = 1000
FIRST_OWN_ID = 901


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

    @property
    def name(self) -> str:
        return self.measures[0].domain


def _with_values(first_id: int, domain: str) -> tuple[Analysis, ...]:
    measures = ("days", "highest value", "lowest value", "above range", "below range")
    return tuple(Analysis(first_id + i, domain, measure) for i, measure in enumerate(measures))


AGE = Analysis(951, "Demographics", "age")
SEX = Analysis(952, "Demographics", "sex")
RACE = Analysis(953, "Demographics", "race")
ETHNICITY = Analysis(954, "Demographics", "ethnicity")
OBSERVED_DAYS = Analysis(955, "Demographics", "days observed")
VISIT_DAYS = Analysis(956, "Visit", "days with any visit")

DOMAINS = (
    Domain("visit_occurrence", "concept_days", (Analysis(960, "Visit", "days"),)),
    Domain("condition_occurrence", "concept_days", (Analysis(961, "Condition", "days"),)),
    Domain("drug_exposure", "ingredient_days", (Analysis(962, "Drug", "days"),)),
    Domain("procedure_occurrence", "concept_days", (Analysis(963, "Procedure", "days"),)),
    Domain("measurement", "concept_values", _with_values(970, "Measurement")),
    Domain("observation", "concept_values", _with_values(980, "Observation")),
)

_PER_PERSON = (AGE, SEX, RACE, ETHNICITY, OBSERVED_DAYS, VISIT_DAYS)
_PER_CONCEPT = tuple(measure for domain in DOMAINS for measure in domain.measures)
_BY_ID = {analysis.id: analysis for analysis in _PER_PERSON + _PER_CONCEPT}


def own_analyses(names: Sequence[str]) -> list[Analysis]:
    return [Analysis(id_, "Own SQL", name) for id_, name in enumerate(names, FIRST_OWN_ID)]


def describe_features(
    ids: list[int], names: dict[int, str | None], own: Sequence[Analysis] = ()
) -> tuple[Feature, ...]:
    """Name each feature, adding its concept id only where two names would be equal."""
    by_id = _BY_ID | {analysis.id: analysis for analysis in own}
    parts = [(id_ // ID_FACTOR, by_id[id_ % ID_FACTOR]) for id_ in ids]

    def name(concept_id: int, analysis: Analysis) -> str:
        if not concept_id:
            return f"{analysis.domain}: {analysis.measure}"
        subject = names.get(concept_id) or f"concept {concept_id}"
        return f"{analysis.domain}: {subject} ({analysis.measure})"

    plain = [name(*part) for part in parts]
    uses = Counter(plain)
    return tuple(
        Feature(id_, text if uses[text] == 1 else f"{text} [{concept}]", analysis.domain, concept)
        for id_, text, (concept, analysis) in zip(ids, plain, parts, strict=True)
    )
