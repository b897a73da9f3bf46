"""Reads what is known about each person, apart from the label, into a sparse matrix."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import sparse

from omop_pu.cdm.cohort.code_records import CodeRecords, Sought
from omop_pu.cdm.cohort.label import resolve_label, revealing_concept_ids
from omop_pu.cdm.cohort.observation import Spans
from omop_pu.cdm.cohort.vocabulary import (
    concept_names,
    expand,
    in_batches,
    set_notices,
    with_successors,
)
from omop_pu.cdm.cohort.windows import StudyDays, Windows
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.db.templates import Values, Written
from omop_pu.cdm.features.care_sites import care_site_names, main_care_sites
from omop_pu.cdm.features.companions import reference_concepts
from omop_pu.cdm.features.counting import Counter, distinct_days, of_block, taken
from omop_pu.cdm.features.matrix import (
    AGE,
    DOMAINS,
    ETHNICITY,
    OBSERVED_DAYS,
    RACE,
    SEX,
    VISIT_DAYS,
    VISITS,
    Analysis,
    Cells,
    Domain,
    Variant,
    describe_features,
    own_analyses,
    variant_of,
)
from omop_pu.cdm.features.own_sql import own_rows
from omop_pu.cdm.features.records import BLOCK_BITS, Records, row_type
from omop_pu.cdm.features.relatives import find_relatives
from omop_pu.cdm.tables import EVENT_TABLES
from omop_pu.cdm.values import Cohort, Features, Integers, locate
from omop_pu.core.errors import InputError
from omop_pu.core.notice import Notice
from omop_pu.core.progress import Progress
from omop_pu.results.warnings import notice
from omop_pu.study.model import Study
from omop_pu.study.window import window_values

STAGE = "Extracting features"

Matrix = tuple[sparse.csr_matrix, Integers]
"""With each column's id."""


class FeatureReader:
    """`records` may be of a longer window than the study's."""

    def __init__(
        self,
        database: Database,
        study: Study,
        cohort: Cohort,
        records: Records,
        with_relatives: bool = True,
    ) -> None:
        self._database, self._study, self._cohort, self._records = database, study, cohort, records
        self._with_relatives = with_relatives
        self._days = StudyDays(study, cohort.person_ids, cohort.times)
        self._label, chosen = resolve_label(database, study), study.features
        of_reference, self._notices = reference_concepts(database, study)
        excluded = expand(database, chosen.exclude_concept_set).members.union(
            with_successors(database, chosen.exclude_concept_ids), of_reference
        )
        self._defining = revealing_concept_ids(database, self._label)
        self._values: Values = {
            **self._label.values(),
            **window_values(study),
            "label_tables": self._label.tables or database.present(EVENT_TABLES),
            "hidden_concept_ids": self._defining | excluded,
            "excluded_concept_ids": excluded,
        }
        self._own = own_analyses([feature.name for feature in chosen.sql])
        # Visits are read even if they give no features, since the checks compare the use of care.
        self._domains = [x for x in DOMAINS if x == VISITS or chosen.uses(x.name)]
        self._counters: dict[Domain, Counter] = {}
        self._filled: set[Domain | Analysis] = set()

    @cached_property
    def own_rows(self) -> list[np.ndarray]:
        """The result of each of the study's own queries."""
        queries = self._study.features.sql
        return [own_rows(self._database, each, self._study, self._values) for each in queries]

    @cached_property
    def _places(self) -> Integers:
        return Spans.of(self._database).person_ids.get_indexer(self._cohort.person_ids)

    def _by_place(self, windows: Windows) -> Windows:
        return windows.among(Spans.of(self._database).person_ids.to_numpy())

    def read_tables(self, progress: Progress) -> None:
        # First, so that a fault in a user's query shows before the long reading.
        len(self.own_rows)
        domains = [each for each in self._domains if each.table in self._database.tables]
        for done, domain in enumerate(domains):
            progress(STAGE, done, len(domains))
            self._counters[domain] = self._counter(domain)
        progress(STAGE, len(domains), len(domains))

    def _counter(self, domain: Domain) -> Counter:
        database, values, file = self._database, self._values, self._records.table(domain)
        ingredients = None
        if domain.table == "drug_exposure" and {"concept", "concept_ancestor"} <= {
            *database.tables
        }:
            pairs = list(in_batches(database, "ingredients", file.known("concept").tolist()))
            ingredients = pd.DataFrame(pairs, columns=["drug", "ingredient"], dtype=np.int64)
        elif domain.table == "drug_exposure":
            self._notices.append(notice("no_ingredients"))
        windows = self._by_place(self._days.whole())
        kinds = self._records.kinds(domain) if domain.answers else None
        hidden, sources = values["hidden_concept_ids"], values["excluded_concept_ids"]
        return Counter(
            domain, file, windows, hidden, sources, self._siblings(domain), ingredients, kinds
        )

    def _siblings(self, domain: Domain) -> pd.DataFrame:
        """In the form in which the table's own records have come."""
        copy, rows = CodeRecords.of(self._database), []
        copy.fetch(Sought(self._label.concept_ids, sources_of=self._label.concept_ids))
        if domain.table in self._tables_with_siblings:
            own = {"events": Written(copy.sql("siblings", self._values, [domain.table]))}
            rows = copy.rows(domain.template, {**self._records.values(domain), **own})
        found = pd.DataFrame(np.array(rows, row_type(domain)))
        return found.assign(
            place=Spans.of(self._database).person_ids.get_indexer(found["person_id"])
        )

    @cached_property
    def _tables_with_siblings(self) -> set[str]:
        copy = CodeRecords.of(self._database)
        own = {"events": Written(copy.sql("siblings", self._values)), "label_concept_ids": None}
        return {table for table, *_ in copy.rows("concept_sources", own)}

    def _blocks(
        self, rows: Integers | None = None
    ) -> Iterator[tuple[int, Integers, Integers, np.ndarray]]:
        """Each block's number, its rows of the cohort, their places in it, and a mask of those."""
        rows = np.arange(len(self._places)) if rows is None else rows
        numbers, firsts = np.unique(self._places[rows] >> BLOCK_BITS, return_index=True)
        for number, own in zip(numbers.tolist(), np.split(rows, firsts[1:]), strict=True):
            places = self._places[own] % 2**BLOCK_BITS
            yield number, own, places, np.bincount(places, minlength=2**BLOCK_BITS) > 0

    @cached_property
    def record_counts(self) -> Integers:
        """Each person's records in the tables that give features, apart from visits."""
        counts = np.zeros(len(self._places), dtype=np.int64)
        for number, rows, places, _ in self._blocks():
            for counter in (x for domain, x in self._counters.items() if domain != VISITS):
                own = counter.file.block(number, ("place", "day"))
                inside = of_block(counter.windows, number).hold(own["place"], own["day"])
                counts[rows] += np.bincount(own["place"][inside], minlength=2**BLOCK_BITS)[places]
        return counts

    def _visit_days_in(self, windows: Windows) -> Integers:
        windows = self._by_place(windows)
        days = np.zeros(len(self._places), dtype=np.int64)
        for number, rows, places, persons in self._blocks() if VISITS in self._counters else ():
            visits = self._counters[VISITS].rows(number, persons)
            visits = taken(visits, of_block(windows, number).hold(visits["place"], visits["day"]))
            found, _, counts = distinct_days(visits["place"], 0 * visits["site"], visits["day"])
            days[rows] = np.bincount(found, counts, 2**BLOCK_BITS)[places]
        return days

    @cached_property
    def _visit_days(self) -> Integers:
        return self._visit_days_in(self._days.whole())

    @cached_property
    def _window_days(self) -> Integers:
        return self._days.whole().observed_days(Spans.of(self._database))

    def matrix(
        self,
        rows: Integers | None = None,
        wanted: Collection[int] | None = None,
        done: Callable[[int, int], None] = lambda *_: None,
    ) -> Matrix:
        """Of everybody or some `rows`. `wanted` limits the features of all but the visits."""
        cells, blocks = Cells(), list(self._blocks(rows))
        for count, (number, own, places, persons) in enumerate(blocks):
            done(count, len(blocks))
            self._add_personal(cells, own, places)
            for domain, counter in self._counters.items():
                if self._study.features.uses(domain.name):
                    cells.wanted, before = None if domain == VISITS else wanted, cells.added
                    counter.add_features(cells, counter.rows(number, persons, cells.wanted))
                    self._filled |= {domain} if cells.added > before else set()
            cells.wanted = None
            cells.end_block(persons)
        done(len(blocks), len(blocks))
        return cells.finish()

    def _add_personal(self, cells: Cells, rows: Integers, places: Integers) -> None:
        cohort, uses, hidden = (
            self._cohort,
            self._study.features.uses,
            self._values["hidden_concept_ids"],
        )
        add = partial(cells.add, places=places, concept_ids=np.zeros_like(rows))
        if uses("demographics"):
            add(AGE, values=cohort.age[rows])
            add(OBSERVED_DAYS, values=self._window_days[rows])
            for analysis, ids in (
                (SEX, cohort.gender_concept_ids[rows]),
                (RACE, cohort.race_concept_ids[rows]),
                (ETHNICITY, cohort.ethnicity_concept_ids[rows]),
            ):
                add(analysis, concept_ids=ids, values=~np.isin(ids, [0, *hidden]))
        add(VISIT_DAYS, values=self._visit_days[rows] * uses(VISITS.name))
        for analysis, own in zip(self._own, self.own_rows, strict=True):
            (positions, found), before = (
                locate(cohort.person_ids[rows], own["person_id"]),
                cells.added,
            )
            cells.add(analysis, places[positions], own["concept_id"][found], own["amount"][found])
            self._filled |= {analysis} if cells.added > before else set()

    def features(self, found: Matrix) -> Features:
        matrix, ids = found
        database = self._database
        if not matrix.nnz:
            raise InputError("No feature is left. Exclude less under [features].")
        variants: dict[int, Variant] = {}
        for domain, counter in self._counters.items():
            variants |= counter.kinds.by_feature(domain) if counter.kinds else {}
        subjects = [variant_of(id_, variants) for id_ in ids.tolist()]
        named = {id_ for each in subjects for id_ in (each.concept_id, each.qualifier_id)}
        names = concept_names(database, {id_ for id_ in named if id_ > 0})
        visit_days = self._visit_days
        if self._study.follow_up:
            # Use of care is a group, and later visits may follow from the outcome.
            visit_days = self._visit_days_in(self._days.baseline())
        sites = main_care_sites(database, self._records, self._days.baseline())
        relatives, carriers = (
            find_relatives(database, self._label, self._defining, self._values, self._days.whole())
            if self._with_relatives
            else ((), None)
        )
        return Features(
            matrix=matrix,
            columns=describe_features(ids.tolist(), names, self._own, variants),
            visit_days=visit_days,
            notices=tuple(dict.fromkeys(self._all_notices())),
            window_days=self._window_days,
            care_site_ids=sites,
            care_site_names=care_site_names(database, sites),
            relatives=relatives,
            relative_carriers=carriers,
        )

    def _all_notices(self) -> Iterator[Notice]:
        chosen = self._study.features
        yield from self._notices
        if concepts := chosen.exclude_concept_set:
            yield from set_notices(self._database, [concepts], "the features' concept set")
        for each in self._own:
            empty = notice("empty_domain.own_sql", query=each.measure)
            yield notice("own_sql_features") if each in self._filled else empty
        for domain in (x for x in self._domains if chosen.uses(x.name) and x not in self._filled):
            entry = "empty_domain" if domain in self._counters else "missing_table"
            yield notice(entry, table=domain.table, domain=domain.name.lower())
