"""Reads some persons' records and notes in words, for a reviewer."""

from collections import defaultdict, namedtuple
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date
from math import isfinite
from typing import Any, NamedTuple

from omop_pu.cdm.cohort.label import Label, resolve_label
from omop_pu.cdm.cohort.vocabulary import concepts_by_code, in_batches, reach
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.meanings import STANDARD_NAMES
from omop_pu.cdm.notes.plain_text import plain_text
from omop_pu.cdm.notes.terms import term_finder
from omop_pu.cdm.tables import NOTE_TABLE, TABLES, Table
from omop_pu.study.definitions import ConceptItem
from omop_pu.study.model import Study

PERSONS_AT_ONCE = 1_000
KINDS = {
    "visit_occurrence": "visit",
    "condition_occurrence": "condition",
    "drug_exposure": "drug",
    **dict.fromkeys(("procedure_occurrence", "device_exposure", "specimen"), "procedure"),
    "measurement": "result",
    "observation": "observation",
}
_Row = namedtuple(
    "_Row",
    "person date end concept source code revision source_value status status_text operator amount "
    "low high value value_string value_text unit unit_text",
)


class History(NamedTuple):
    person_id: int
    source_value: str | None
    records: list[dict[str, Any]]
    """Each has the fields of a profile's record, less its id."""


def history_tables(study: Study) -> dict[str, Table]:
    """What to open the CDM with: a study's tables, and what only a reviewer reads."""
    further = {
        "visit_occurrence": {"end_date": "visit_end_date", "source_value": "visit_source_value"},
        "drug_exposure": {
            "end_date": "drug_exposure_end_date",
            "value_as_number": "quantity",
            "value_as_string": "sig",
        },
    }
    if study.review.show_source_value:
        further["person"] = {"person_source_value": "person_source_value"}
    tables = TABLES | {"note": NOTE_TABLE}
    for name, columns in further.items():
        table, ends = tables[name], columns.keys() & {"end_date"}
        optional = {**table.optional, **columns}
        tables[name] = replace(table, optional=optional, dates=(*table.dates, *ends))
    return tables


def read_histories(
    database: Database, study: Study, last_days: Mapping[int, date]
) -> Iterator[History]:
    """Read each person's up to their last day. Open the database with `history_tables`."""
    ids = list(last_days)
    label, terms = resolve_label(database, study), term_finder(study.marked_terms)
    items = [ConceptItem(concept_id=x, descendants=True) for x in study.review.concept_ids]
    items += [ConceptItem(concept_id=x) for x in study.reference_concept_ids]
    by_code = concepts_by_code(database, "LOINC", study.reference_loinc)
    marked = set(by_code).union(*reach(database, items).values())
    defined = (study.with_condition(x) for x in study.signals.values() if x.is_definition)
    signals = [resolve_label(database, each) for each in defined]

    def is_of(label: Label, row: _Row, table: str) -> bool:
        record = label.read(*row[3:8], table)
        return any(label.matches(record)) or row.value in label.concept_ids

    for start in range(0, len(ids), PERSONS_AT_ONCE):
        batch, found = ids[start : start + PERSONS_AT_ONCE], defaultdict(list)
        values = {"person_ids": batch, "period_end": max(last_days[id_] for id_ in batch)}
        rows = [
            (_Row(*row), table)
            for table in database.present(list(KINDS))
            for row in database.each_row("profile_records", values, [table])
        ]
        names = _names(database, [row for row, _ in rows])
        own = {row for row, table in rows if is_of(label, row, table)}
        # One source code can map to several concepts, and each of their rows shows it.
        codes = {(row.person, row.date, row.code) for row in own if row.code}
        for row, table in rows:
            coded = row in own or (row.person, row.date, row.code) in codes
            if not (coded and study.review.hide_codes):
                record = _in_words(row, KINDS[table], names)
                named = terms.search(f"{record['name']} {record['detail']}")
                flags = coded or any(is_of(each, row, table) for each in signals)
                relevant = flags or named or marked & {row.concept, row.source, row.value}
                found[int(row.person)].append(record | {"relevant": bool(relevant)})
        notes = database.each_row("profile_notes", values) if "note" in database.tables else ()
        for person, day, title, stored in notes:
            note = {"date": _day(day), "name": title or "Note", "text": plain_text(stored)}
            named = terms.search(f"{note['name']} {note['text']}")
            found[int(person)].append(note | {"kind": "note", "relevant": bool(named)})
        shown = study.review.show_source_value
        sources = dict(database.rows("profile_source_values", values) if shown else ())
        for id_ in batch:
            records = [each for each in found[id_] if str(each["date"]) <= str(last_days[id_])]
            yield History(id_, sources.get(id_) or None, records)


def _names(database: Database, rows: list[_Row]) -> dict[int, str]:
    ids = {x for r in rows for x in (r.concept, r.source, r.status, r.value, r.unit)} - {0}
    known = in_batches(database, "profile_names", ids if "concept" in database.tables else ())
    return defaultdict(str, STANDARD_NAMES | {id_: name for id_, name in known if name})


def _in_words(row: _Row, kind: str, names: Mapping[int, str]) -> dict[str, Any]:
    amount, low, high = (
        x if x is not None and isfinite(x) else None for x in (row.amount, row.low, row.high)
    )
    source = row.source_value.strip()
    name = names[row.concept] or names[row.source] or source or f"Concept {row.concept}"
    details, flag = [names[row.value] or row.value_string], ""
    if kind == "drug":
        details.append("" if amount is None else f"quantity {amount:.7g}")
    elif amount is not None:
        operator = "" if names[row.operator] == "=" else names[row.operator]
        details.insert(0, f"{operator} {amount:.7g} {names[row.unit] or row.unit_text}")
        flag = "high" if high is not None and amount > high else flag
        flag = "low" if low is not None and amount < low else flag
    # Some loaders keep a bound, such as <5, only in the source's text.
    if row.value_text.strip() != (details[0] if amount is None else f"{amount:.7g}"):
        details.append(row.value_text)
    limits = [f"{word} {x:.7g}" for word, x in (("from", low), ("to", high)) if x is not None]
    details += [
        f"normal {' '.join(limits)}" if limits else "",
        names[row.status] or row.status_text,
        f"until {_day(row.end)}" if _day(row.end) > _day(row.date) else "",
        f"code {source}" if source not in ("", name) else "",
    ]
    detail = "; ".join(filter(None, map(str.strip, details)))
    return {"date": _day(row.date), "kind": kind, "name": name, "detail": detail, "flag": flag}


def _day(value: object) -> str:
    return str(value or "")[:10]
