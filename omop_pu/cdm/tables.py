"""The CDM's tables and columns that a study reads, and how one database spells them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Table:
    """Columns are keyed by the name that the templates use."""

    name: str
    required: Mapping[str, str]
    optional: Mapping[str, str] = field(default_factory=dict)
    dates: tuple[str, ...] = ()
    in_vocabulary: bool = False
    stand_ins: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For an optional datetime, the roles for whose empty cells it is read."""

    @property
    def columns(self) -> dict[str, str]:
        return {**self.required, **self.optional}


@dataclass(frozen=True)
class FoundTable:
    """A table as the database spells it. A column that is left out reads as NULL."""

    schema: str | None
    name: str
    columns: Mapping[str, str]
    date_readers: Mapping[str, str] = field(default_factory=dict)
    """For a date column of no fixed type, the engine's rewrite that reads it."""
    catalog: str | None = None

    def __hash__(self) -> int:
        return hash((self.schema, self.name))


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def _events(name: str, prefix: str, date: str, *values: str, sources: bool = True) -> Table:
    source_columns = {
        "source_concept_id": f"{prefix}_source_concept_id",
        "source_value": f"{prefix}_source_value",
    }
    return Table(
        name,
        {"person_id": "person_id", "concept_id": f"{prefix}_concept_id", "event_date": date},
        (source_columns if sources else {}) | _same(*values) | {"event_datetime": f"{date}time"},
        dates=("event_date",),
        stand_ins={"event_datetime": ("event_date",)},
    )


def _conditions() -> Table:
    table = _events("condition_occurrence", "condition", "condition_start_date")
    further = {
        "end_date": "condition_end_date",
        "end_datetime": "condition_end_datetime",
        "qualifier_concept_id": "condition_status_concept_id",
        "qualifier_source_value": "condition_status_source_value",
    }
    return replace(
        table,
        optional={**table.optional, **further},
        dates=(*table.dates, "end_date"),
        stand_ins={**table.stand_ins, "end_datetime": ("end_date",)},
    )


def _vocabulary(name: str, *columns: str) -> Table:
    return Table(name, _same(*columns), in_vocabulary=True)


_PERIOD_DATES = ("observation_period_start_date", "observation_period_end_date")
_RANGE = ("range_low", "range_high")
_SITE = ("cdm_source_name", "cdm_source_abbreviation")
_RESULT = ("value_as_concept_id", "unit_concept_id", "unit_source_value", "value_source_value")
_OBSERVED = ("value_as_string", "qualifier_concept_id", "qualifier_source_value", *_RESULT)
_MEASURED = ("operator_concept_id", *_RESULT)
_BIRTHDAY = ("month_of_birth", "day_of_birth")
# CDM 6.0 has no table of deaths, and keeps the datetime in person. Some extracts add the date.
DEATH_IN_PERSON = ("death_date", "death_datetime")

TABLES = {
    table.name: table
    for table in (
        Table(
            "person",
            _same("person_id", "year_of_birth", "gender_concept_id"),
            _same("race_concept_id", "ethnicity_concept_id", "care_site_id", "birth_datetime")
            | _same(*_BIRTHDAY, *DEATH_IN_PERSON),
            dates=("death_date",),
            stand_ins={
                "birth_datetime": ("year_of_birth", *_BIRTHDAY),
                "death_datetime": ("death_date",),
            },
        ),
        Table(
            "death",
            _same("person_id", "death_date"),
            _same("death_datetime"),
            dates=("death_date",),
            stand_ins={"death_datetime": ("death_date",)},
        ),
        Table("observation_period", _same("person_id", *_PERIOD_DATES), dates=_PERIOD_DATES),
        _conditions(),
        _events("observation", "observation", "observation_date", "value_as_number", *_OBSERVED),
        _events("drug_exposure", "drug", "drug_exposure_start_date"),
        _events("procedure_occurrence", "procedure", "procedure_date"),
        _events(
            "measurement", "measurement", "measurement_date", "value_as_number", *_RANGE, *_MEASURED
        ),
        _events("visit_occurrence", "visit", "visit_start_date", "care_site_id", sources=False),
        _events("device_exposure", "device", "device_exposure_start_date"),
        _events("specimen", "specimen", "specimen_date", sources=False),
        Table("care_site", {}, _same("care_site_id", "care_site_name")),
        Table("cdm_source", {}, _same("cdm_version", "vocabulary_version", *_SITE)),
        Table("vocabulary", {}, _same("vocabulary_id", "vocabulary_version"), in_vocabulary=True),
        Table(
            "concept",
            _same(
                "concept_id", "concept_name", "vocabulary_id", "concept_class_id", "concept_code"
            ),
            _same("invalid_reason"),
            in_vocabulary=True,
        ),
        replace(
            _vocabulary("concept_ancestor", "ancestor_concept_id", "descendant_concept_id"),
            optional=_same("min_levels_of_separation"),
        ),
        replace(
            _vocabulary("concept_relationship", "concept_id_1", "concept_id_2", "relationship_id"),
            optional=_same("invalid_reason"),
        ),
    )
}

_ENTRY_DATES = ("cohort_start_date", "cohort_end_date")
# Apart from TABLES, since it is read only where a study names it.
COHORT_TABLE = Table(
    "cohort",
    {"person_id": "subject_id"} | _same("cohort_definition_id", *_ENTRY_DATES),
    dates=_ENTRY_DATES,
)
# Likewise, since it is huge. A caller that wants it adds it to the tables of `open_cdm`.
NOTE_TABLE = Table(
    "note",
    _same("person_id", "note_text") | {"event_date": "note_date"},
    _same("note_title") | {"event_datetime": "note_datetime"},
    dates=("event_date",),
    stand_ins={"event_datetime": ("event_date",)},
)
_TERM = ("term_exists", "term_temporal", "term_modifiers")
NOTE_NLP_TABLE = Table(
    "note_nlp",
    {"note_id": "note_id", "concept_id": "note_nlp_concept_id"},
    {"source_concept_id": "note_nlp_source_concept_id"} | _same(*_TERM),
)

# Any other column that is not a date holds whole numbers.
NUMBER_ROLES = ("value_as_number", *_RANGE)
TEXT_ROLES = (
    "source_value",
    "cdm_version",
    "vocabulary_version",
    "vocabulary_id",
    "concept_name",
    "concept_class_id",
    "concept_code",
    "relationship_id",
    "care_site_name",
    "unit_source_value",
    "value_source_value",
    "value_as_string",
    "qualifier_source_value",
    "invalid_reason",
    *("person_source_value", "note_title", "note_text", *_TERM),
    *_SITE,
)
DATETIME_ROLES = ("event_datetime", "birth_datetime", "death_datetime", "end_datetime")
# Extracts often leave these out, so a table that lacks one gets no warning.
QUIET_ROLES = (
    *("care_site_id", "min_levels_of_separation", "invalid_reason", "end_date", *_TERM[1:]),
    *(*_OBSERVED, *_MEASURED, *_BIRTHDAY, *DEATH_IN_PERSON, *_SITE, *DATETIME_ROLES),
)

REQUIRED_TABLES = ("person", "observation_period", "condition_occurrence")
DIAGNOSIS_TABLES = ("condition_occurrence", "observation")
RESULT_TABLES = ("measurement", "observation")
EVENT_TABLES = tuple(name for name, table in TABLES.items() if "event_date" in table.dates)
# Searched for codes, and the source of no feature.
SEARCHED_ONLY_TABLES = ("device_exposure", "specimen")
SOURCE_CODED_TABLES = tuple(name for name in TABLES if "source_value" in TABLES[name].optional)
