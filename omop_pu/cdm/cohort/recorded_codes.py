"""The condition's codes as the records hold them: who has which, and in what year."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from omop_pu.cdm.cohort.concept_sets import concept_names
from omop_pu.cdm.cohort.label import Label, Record
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.query.alignment import locate
from omop_pu.cdm.query.rendering import Values
from omop_pu.cdm.values import CodeInYear, CodeMatch, Integers


@dataclass(frozen=True, eq=False)
class RecordedCodes:
    database: Database
    rows: dict[Record, dict[int, Integers]]
    """For each kind of record and each year, the positions of the persons who have one."""

    @classmethod
    def read(cls, database: Database, values: Values, person_ids: Integers) -> Self:
        found: dict[tuple[Record, int], array[int]] = defaultdict(lambda: array("q"))
        for person_id, *columns, year in database.each_row("person_codes", values):
            found[Record(*columns), int(year)].append(int(person_id))
        rows: dict[Record, dict[int, Integers]] = defaultdict(dict)
        for (record, year), ids in found.items():
            rows[record][year] = locate(person_ids, np.array(ids, dtype=np.int64))[0]
        return cls(database, rows)

    def matches(self, label: Label) -> tuple[CodeMatch, ...]:
        """For each code of the study."""
        matched: list[list[Integers]] = [[] for _ in label.codes]
        for record, years in self.rows.items():
            for index in np.flatnonzero(label.matches(record)):
                matched[index] += years.values()
        names = concept_names(self.database, set(label.named_concepts) - {0})
        titles = map(names.get, label.named_concepts)
        return tuple(map(CodeMatch, label.codes, map(_distinct, matched), titles))

    def by_year(self) -> tuple[CodeInYear, ...]:
        ids = {int(id_) for record in self.rows for id_ in record[:2]} - {0}
        names, cells = concept_names(self.database, ids), defaultdict(list)
        titles: dict[str, str | None] = {}
        # A code's own concept names it best, so records that have one come first.
        for record in sorted(self.rows, key=lambda x: (x[1] not in names, x[:2])):
            concept, source, code, _ = record
            spelled = code or f"concept {source or concept}"
            titles[spelled] = titles.get(spelled) or names.get(source) or names.get(concept)
            for year, rows in self.rows[record].items():
                cells[spelled, year].append(rows)
        return tuple(
            CodeInYear(code, titles[code], year, persons)
            for (code, year), rows in sorted(cells.items())
            if (persons := _distinct(rows))
        )


def _distinct(rows: Iterable[Integers]) -> int:
    return len(np.unique(np.concatenate([np.empty(0, np.int64), *rows])))
