"""Reads a run of format 1 or 2 from the files that its users could open, and stores it once.

Those files may have been sorted, filtered or edited since. So their rows are put back in the run's
order where the ids tell it, and they are refused unless they give the counts that the run stored.
"""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from omop_pu.core.errors import InputError
from omop_pu.core.files import Content, file_errors
from omop_pu.core.stored import read_stored
from omop_pu.estimation.inputs import carrier_counts
from omop_pu.prevalence.analysis import Analysis, site_digest
from omop_pu.report.tables.table import unguarded
from omop_pu.results.models import Results
from omop_pu.review.key import read_key, store_key
from omop_pu.review.roster import Roster
from omop_pu.review.store import add_readings, all_readings
from omop_pu.runs.manifest import (
    ANALYSIS,
    COLUMNS,
    FEATURES_EXPORT,
    MATRIX,
    PERSONS_EXPORT,
    RESULTS,
    RESULTS_EXPORT,
    REVIEW_FOLDER,
    STORE,
    YEAR,
)
from omop_pu.runs.publishing import publish
from omop_pu.runs.store import Store, store_files
from omop_pu.runs.upgrade.analysis import analysis_of_format_2, stored_analysis
from omop_pu.runs.upgrade.results import of_the_earlier_model, upgraded_results
from omop_pu.runs.upgrade.review import upgrade_review
from omop_pu.runs.upgrade.standardised import with_swaying_counts
from omop_pu.runs.upgrade.verdicts import refiled_verdicts
from omop_pu.study.groups import OWN_FACTOR, factor_of, factors_of
from omop_pu.study.strata import Strata

FACTORS = ("sex", "race", "ethnicity", "care_site")
KINDS = {"coded": bool, "score": float, "probability": float}


class _Levels(BaseModel):
    """The part of format 2's analysis.json that gives the order of each factor's levels."""

    levels: dict[str, list[str]]


class EarlierStore(Store):
    """Has the attributes of a store, and writes nothing."""

    def has(self, name: str) -> bool:
        return self.path(name).is_file()

    def path(self, name: str) -> Path:
        return self.folder / _earlier_name(name)

    @cached_property
    def results(self) -> Results:
        self.refuse_unfinished()
        results = read_stored(Results, self.path(RESULTS), upgraded_results)
        return of_the_earlier_model(results) if self.manifest.format_version == 2 else results

    @cached_property
    def analysis(self) -> Analysis:
        if self.manifest.format_version == 1:
            return stored_analysis(self.folder, self.persons)
        return analysis_of_format_2(self.path(ANALYSIS), self.persons)

    @cached_property
    def features(self) -> pd.DataFrame:
        path = self.folder / FEATURES_EXPORT
        with file_errors(path):
            try:
                features = pd.read_csv(path, converters={"name": unguarded})
            except ValueError:
                raise _changed(path) from None
        if "name" not in features:
            raise _changed(path)
        if self.has(MATRIX) and len(features) != self.matrix.shape[1]:
            raise _changed(path)
        if "id" in features:
            return features.sort_values("id", ignore_index=True)
        return features

    @cached_property
    def persons(self) -> pd.DataFrame:
        path = self.folder / PERSONS_EXPORT
        results = self.results
        with file_errors(path):
            try:
                persons = _in_the_runs_order(_read_persons(path), bool(results.study))
                persons = _with_levels(persons, self._levels(persons))
                unchanged = self._gives_the_stored_counts(persons)
            except (ValueError, KeyError, TypeError, OverflowError) as error:
                if isinstance(error, InputError):
                    raise
                unchanged = False
        if not unchanged:
            raise _changed(path)
        return persons

    def _levels(self, persons: pd.DataFrame) -> Mapping[str, list[str]]:
        """Each factor's levels in the run's order, which a CSV file does not keep."""
        if self.manifest.format_version > 1:
            return read_stored(_Levels, self.path(ANALYSIS)).levels
        listed = [(row.factor, row.level) for row in self.results.characteristics]
        for stratum in self.results.strata:
            listed += [(factor_of(name), level) for name, level in stratum.levels.items()]
        levels = {}
        for name in filter(_is_factor, persons):
            factor = factor_of(name.removeprefix(OWN_FACTOR))
            levels[name] = [level for each, level in listed if each == factor]
        return levels

    def _gives_the_stored_counts(self, persons: pd.DataFrame) -> bool:
        results = self.results
        needed = ["coded"]
        if results.classifier:
            needed.append("score")
        if results.prevalence.corrected:
            needed.append("probability")
        if persons[needed].isna().any(axis=None) or persons.iloc[:, 0].duplicated().any():
            return False
        if len(persons) != results.population.persons:
            return False
        if persons["coded"].sum() != results.population.coded:
            return False
        if results.site_digest and site_digest(persons) != results.site_digest:
            return False
        if self.manifest.format_version > 1 and not self._gives_table_one(persons):
            return False
        return self._fits_the_matrix(persons)

    def _gives_table_one(self, persons: pd.DataFrame) -> bool:
        study = self.results.study
        factors = factors_of(persons, (study.strata if study else Strata()).age_groups)
        for row in self.results.characteristics:
            coded = persons["coded"][factors[row.factor] == row.level]
            if (len(coded), coded.sum()) != (row.persons, row.coded):
                return False
        return True

    def _fits_the_matrix(self, persons: pd.DataFrame) -> bool:
        """Whether the leading features still have as many coded carriers as the run counted."""
        if not (self.results.classifier and self.has(MATRIX)):
            return True
        carriers = carrier_counts(self.matrix[persons["coded"].to_numpy()])
        counted = set(zip(self.features["name"], carriers.tolist(), strict=True))
        return all((row.name, row.coded) in counted for row in self.results.classifier.top_features)


def upgrade_store(earlier: EarlierStore) -> None:
    """Write private/store/, and remove the files that it replaces. The folder must be locked."""
    folder = earlier.folder
    assumed = earlier.analysis.assumed
    files: dict[str, Content | Path] = store_files(
        with_swaying_counts(earlier.results, earlier.persons, earlier.years, assumed),
        earlier.analysis,
        earlier.persons,
        features=earlier.features,
        years=earlier.years,
        columns=earlier.columns,
    )
    if earlier.has(MATRIX):
        files[MATRIX] = folder / MATRIX
    upgrade_answers(folder, earlier.roster)
    replaced = [ANALYSIS, COLUMNS, *map(YEAR.format, earlier.years)]
    publish(folder, earlier.manifest, files, outdated=map(_earlier_name, replaced))


def upgrade_answers(folder: Path, roster: Roster) -> None:
    """Refile the verdicts that passed for charts, and record the sex and age of all answered."""
    upgrade_review(folder, lambda: roster)
    home = folder / REVIEW_FOLDER
    if refiled := refiled_verdicts(all_readings(home), lambda: roster):
        add_readings(home, refiled)
    key = read_key(home)
    if names := [*key.listed, *(reading.person for reading in all_readings(home))]:
        store_key(home, key.with_traits(roster, names))


def _earlier_name(name: str) -> str:
    return RESULTS_EXPORT if name == RESULTS else name.replace(STORE, "private/")


def _changed(path: Path) -> InputError:
    return InputError(
        f"An earlier omop-pu kept this run's persons only in {path.parent / 'persons.csv'} and "
        f"their features' names in features.csv, and {path.name} has since been sorted, filtered "
        "or edited. Restore both from a copy, or run the study into this folder again. That keeps "
        "any chart review."
    )


def _read_persons(path: Path) -> pd.DataFrame:
    factors = filter(_is_factor, pd.read_csv(path, nrows=0).columns)
    return pd.read_csv(
        path,
        converters=dict.fromkeys([0, *factors], unguarded),
        dtype=KINDS,
        keep_default_na=False,
        na_values=[""],
    )


def _in_the_runs_order(persons: pd.DataFrame, of_cdm: bool) -> pd.DataFrame:
    """A CDM's persons are ordered by their ids as numbers, and a table's by their ids as text."""
    first = persons.columns[0]
    if first == "person_id":
        persons = persons.astype({first: np.int64 if of_cdm else str})
        return persons.sort_values(first, ignore_index=True)
    # Without ids they are ordered by their features, which nothing here can restore.
    persons = persons.astype({first: np.int64})
    for _, column in persons.filter([first, *KINDS]).items():
        in_order = column.is_monotonic_increasing or column.is_monotonic_decreasing
        if in_order and column.nunique() > 1:
            raise ValueError("The rows have been sorted.")
    return persons


def _with_levels(persons: pd.DataFrame, levels: Mapping[str, list[str]]) -> pd.DataFrame:
    for name in filter(_is_factor, levels):
        ordered = dict.fromkeys([*levels[name], *sorted(set(persons[name]))])
        persons[name] = pd.Categorical(persons[name], list(ordered))
    return persons


def _is_factor(column: str) -> bool:
    return column in FACTORS or column.startswith(OWN_FACTOR)
