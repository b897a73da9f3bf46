"""A study's queries for a database that is not at hand.

A run writes the ids that it has found into its later queries. Here each such list is a `Lookup`,
so that every query stands alone and gives the rows that it would in a run.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

from omop_pu.cdm.census.cells import cell_values
from omop_pu.cdm.cohort.atlas import atlas_query
from omop_pu.cdm.cohort.entries import table_name
from omop_pu.cdm.cohort.label import pattern_values, sought, unresolved_patterns
from omop_pu.cdm.cohort.observation import DAYS
from omop_pu.cdm.cohort.population import rule_values
from omop_pu.cdm.cohort.vocabulary import loinc_lookup, members_lookup, side_lookup
from omop_pu.cdm.db.engines import Engine
from omop_pu.cdm.db.outside_sql import Locator
from omop_pu.cdm.db.templates import Lookup, Values, render
from omop_pu.cdm.features.matrix import DOMAINS, VISITS
from omop_pu.cdm.features.own_sql import STANDARD_COLUMNS, LabelFreeTables, own_query
from omop_pu.cdm.features.result_kinds import number_rules
from omop_pu.cdm.meanings import OPERATORS, SEXES
from omop_pu.cdm.notes.signals import WITH_NOTES
from omop_pu.cdm.notes.terms import like_patterns
from omop_pu.cdm.placeholders import PLACEHOLDERS
from omop_pu.cdm.tables import (
    COHORT_TABLE,
    DEATH_IN_PERSON,
    EVENT_TABLES,
    RESULT_TABLES,
    SOURCE_CODED_TABLES,
    TABLES,
    FoundTable,
    Table,
)
from omop_pu.study.definitions import MayBeCohort
from omop_pu.study.model import Study
from omop_pu.study.window import window_values

# Of a condition's queries, those that say who matches it.
MATCHING = ("icd_concepts", "descendants", "code_records")


@dataclass(frozen=True)
class ListedQuery:
    template: str
    purpose: str
    sql: str


def list_queries(
    study: Study, engine: Engine, cdm_schema: str | None, vocab_schema: str | None
) -> list[ListedQuery]:
    """Render a study's queries for an engine, without connecting."""
    schemas = {"cdm": cdm_schema, "vocab": vocab_schema or cdm_schema}
    tables = {
        name: _standard(engine, table, schemas["vocab" if table.in_vocabulary else "cdm"])
        for name, table in TABLES.items()
    }

    def locate(place: str, name: str) -> FoundTable:
        return _standard(engine, Table(name.lower(), {}), schemas[place])

    def columns_of(table: FoundTable) -> list[str]:
        if (name := table.name.lower()) in STANDARD_COLUMNS:
            return [x.upper() if engine.upper_case_names else x for x in STANDARD_COLUMNS[name]]
        return list(tables[name].columns.values()) if name in tables else []

    values = _values(study)
    parts = {"diagnoses": EVENT_TABLES, "searched": SOURCE_CODED_TABLES}
    queries = [
        ListedQuery("entry_days", f"The entries of the {whose}'s cohort.", sql)
        for whose in ("population", "condition")
        for sql in _cohort_queries(getattr(study, whose), engine, cdm_schema, locate)
    ]
    for template, purpose, *events in _steps(study):
        own = {**values, "concept_ids": values.get(f"{template}_of", values["concept_ids"])}
        if template in ("persons", "census", "candidates"):
            own |= rule_values(study, dict.fromkeys(SEXES))
        if template in ("census", "candidates"):
            own |= cell_values(study, last_day=date.max)
        sql = render(template, engine, tables, {**parts, "events": events}, own)
        queries.append(ListedQuery(template, purpose, sql))
    for feature in study.features.sql:
        free = LabelFreeTables(engine, tables, locate, columns_of)
        own = {**values, **own_query(feature, study, free)}
        sql = render("own_feature", engine, tables, {**parts, "events": sorted(free.events)}, own)
        queries.append(ListedQuery("own_feature", "Features from the study's own SQL.", sql))
    for test in study.reference.criteria.values() if study.reference else ():
        ids = loinc_lookup(test.concept_ids, test.loinc)
        asked = {
            **window_values(study),
            "reference_concept_ids": ids,
            "reference_codes": test.loinc,
        }
        for table in RESULT_TABLES:
            sql = render("reference_results", engine, tables, {"events": [table]}, asked)
            purpose = f"The reference test's results in {table}."
            queries.append(ListedQuery("reference_results", purpose, sql))
    # By number, since a name is the user's text and a purpose becomes a comment.
    for number, source in enumerate(study.signals.values(), start=1):
        if source.note_terms or source.note_nlp:
            template = "notes_with_terms" if source.note_terms else "mined_terms"
            notes = {x: _standard(engine, WITH_NOTES[x], cdm_schema) for x in ("note", "note_nlp")}
            ids = Lookup((), (), also=(values["label_concept_ids"], values["source_concept_ids"]))
            sought = {"patterns": like_patterns(source.note_terms), "mined_ids": ids}
            sql = render(template, engine, tables | notes, {}, {**values, **sought})
            queries.append(ListedQuery(template, f"For signal {number}. Its mentions.", sql))
    kinds = {"algorithm": [*study.algorithms], "group": [*study.strata.groups]}
    kinds["signal"] = [*study.signals]
    numbers = {f"{k} “{x}”": f"{k} {n}" for k in kinds for n, x in enumerate(kinds[k], start=1)}
    for whose, definition in study.named_definitions.items():
        purpose = f"For {numbers[whose]}."
        other = study.with_condition(definition)
        if definition.cohort:
            [sql] = _cohort_queries(definition, engine, cdm_schema, locate)
            queries.append(ListedQuery("entry_days", f"{purpose} The entries of its cohort.", sql))
            continue
        for template, does, *events in _steps(other):
            if template in MATCHING:
                own = dict(_values(other))
                own["sought_concept_ids"] = own["own_concept_ids"]
                sql = render(template, engine, tables, {**parts, "events": events}, own)
                queries.append(ListedQuery(template, f"{purpose} {does}", sql))
    return queries


def _cohort_queries(
    section: MayBeCohort, engine: Engine, cdm_schema: str | None, locate: Locator
) -> Iterator[str]:
    """Give a query for each of a section's cohorts."""
    if section.atlas_cohort:
        entries = atlas_query(section.atlas_cohort, engine, locate)
        yield render("entry_days", engine, {}, {}, {**DAYS, "cohort_entries": entries})
    elif stored := section.cohort_table:
        table = replace(COHORT_TABLE, name=table_name(stored))
        tables = {"inspected": _standard(engine, table, stored.schema_name or cdm_schema)}
        for id_ in stored.ids:
            yield render("entry_days", engine, tables, {}, {**DAYS, "cohort_id": id_})


def _steps(study: Study) -> Iterator[tuple[str, ...]]:
    """A template, its purpose, and the event table that it reads, if it reads just one."""
    condition = study.condition
    yield "cdm_source", "The CDM's version."
    yield "vocabulary_version", "The vocabulary's version."
    if study.population.sex:
        yield "genders", "The gender concepts. A run adds those named for the sex to the next list."
    yield "person_rows", "The size of the CDM. In a large one, later queries are limited by id."
    yield "census", "For a large CDM: its persons by kind and by exclusion.", VISITS.table
    yield "candidates", "For a large CDM: the population, of which a run takes some.", VISITS.table
    yield "persons", "Each person, and the first population rule that excludes them, or 0."
    if study.follow_up:
        yield "life_days", "Each person's birthday and day of death."
    yield "broken_periods", "Whether any observation period is unusable."
    if unresolved_patterns(study):
        yield "icd_concepts", "The vocabulary's concepts for the ICD patterns."
    if _matches_sources(study):
        yield "mapped_concepts", "What the source codes map to, to keep it out of the features."
    if condition.concept_ids:
        yield "concept_names", "Concept names. A run also asks for its source and feature concepts."
        yield (
            "replacements",
            "Retired concepts and their successors, which a run also counts.",
        )
    if condition.concept_ids and condition.descendants:
        yield "descendants", "The descendants of the study's concepts."
    yield "relatives", "The concepts that are related to the condition's."
    yield "period_days", "Each person's observation periods."
    for table in EVENT_TABLES:
        yield "code_records", f"The records in {table} of those codes and related ones.", table
    for domain in (x for x in DOMAINS if x == VISITS or study.features.uses(x.name)):
        if domain.answers:
            yield "result_kinds", f"The units and answers in {domain.table}.", domain.table
        yield domain.template, f"The records of {domain.table}, for the features.", domain.table
    if study.features.uses("drug"):
        yield "ingredients", "The drugs' ingredients. A run asks for the drugs that it has found."
    yield "person_sites", "Each person's own care site."
    yield "care_site_names", "The names of the care sites."


def _matches_sources(study: Study) -> bool:
    condition = study.condition
    return bool(
        unresolved_patterns(study) or condition.source_concept_ids or condition.concept_sets
    )


def _values(study: Study) -> Values:
    condition, features = study.condition, study.features
    patterns = unresolved_patterns(study)

    def concepts_of(*parts: str, wanted: object) -> tuple[tuple[str, str], ...]:
        return tuple((part, "concept_id") for part in parts if wanted)

    def union(*lookups: Lookup) -> Lookup:
        return Lookup((), (), also=lookups)

    def branches(ids: tuple[int, ...], prefix: str) -> Lookup:
        below = (("descendants", "descendant_id"),)
        return Lookup(ids, below, prefix=prefix, values=(("concept_ids", ids),))

    sets = {f"set{number}": each for number, each in enumerate(condition.concept_sets, 1)}
    members = union(*(members_lookup(each, name) for name, each in sets.items()))
    descends = condition.concept_ids and condition.descendants
    label = union(
        branches(condition.concept_ids, "") if descends else Lookup(condition.concept_ids, ()),
        members,
    )
    narrowed, unwanted = condition.preset_exclusions
    if unwanted:
        rest = tuple(id_ for id_ in condition.concept_ids if id_ not in narrowed)
        preset = replace(branches(narrowed, "preset_"), without=branches(unwanted, "without_"))
        label = union(preset, branches(rest, "rest_"), members)
    sources = Lookup(condition.source_concept_ids, concepts_of("icd_concepts", wanted=patterns))
    excluded = loinc_lookup(
        features.exclude_concept_ids + study.reference_concept_ids, study.reference_loinc
    )
    if features.exclude_concept_set:
        excluded = union(excluded, members_lookup(features.exclude_concept_set, "hidden"))
    by_source = _matches_sources(study)
    own = union(label, sources)
    of_sources = (("concept_ids", union(sources, members)),)
    mapped = Lookup(
        (), concepts_of("mapped_concepts", wanted=by_source), (own,), None, of_sources, "source_"
    )
    defining = Lookup((), concepts_of("carried_concepts", wanted=by_source), also=(mapped,))
    related = Lookup(
        (), (("relatives", "concept_id"),), (mapped,), None, (("concept_ids", mapped),), "own_"
    )
    return {
        **window_values(study),
        **pattern_values(patterns),
        **number_rules(OPERATORS),
        "placeholder_shapes": PLACEHOLDERS,
        **DAYS,
        **sought(patterns).values(),
        "sought_concept_ids": related,
        "few_concept_ids": None,
        "own_concept_ids": own,
        "mapped_concepts_of": union(sources, members),
        "relatives_of": mapped,
        "ingredients_of": None,
        "codes_among_words": (),
        "concept_ids": condition.concept_ids,
        "excluded_concept_ids": excluded,
        "label_concept_ids": label,
        "named_source_ids": sources,
        "source_concept_ids": union(sources, members),
        "set_concept_ids": members,
        "set_excluded_ids": union(
            *(side_lookup(each, name, excluded=True) for name, each in sets.items())
        ),
        "unknown_source_ids": Lookup((), concepts_of("unknown_sources", wanted=by_source)),
        "hidden_concept_ids": union(defining, excluded),
        "unit_texts": (),
    }


def _standard(engine: Engine, table: Table, schema: str | None) -> FoundTable:
    """Describe a table with every column, as the scripts of CDM 5 create it."""
    spell = str.upper if engine.upper_case_names else str
    catalog, schema = "", spell(schema or "")
    if engine.has_catalogs:
        catalog, _, schema = schema.rpartition(".")
    days = (*table.dates, *table.stand_ins)
    columns = table.columns
    if table.name == "person":
        columns = {role: name for role, name in columns.items() if role not in DEATH_IN_PERSON}
    return FoundTable(
        schema or None,
        spell(table.name),
        {role: spell(column) for role, column in columns.items()},
        {} if engine.typed_dates else dict.fromkeys(days, "mixed_date"),
        catalog or None,
    )
