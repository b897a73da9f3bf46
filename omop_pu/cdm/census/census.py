"""Takes the census of some studies in one pass over a large CDM, and draws each one's sample."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from omop_pu.cdm.census.cells import CellSample, sampled_persons
from omop_pu.cdm.census.design import CODED, KNOWN, PERSONS, chances_of, drawn_sample, limits_of
from omop_pu.cdm.census.marking import marked_persons, persons_in_files, tested_persons
from omop_pu.cdm.census.slices import Slices, person_rows
from omop_pu.cdm.census.tally import Tally, column_of
from omop_pu.cdm.cohort.code_records import CodeRecords
from omop_pu.cdm.cohort.extraction import extract_cohort
from omop_pu.cdm.cohort.labelling import refuse_without_codes
from omop_pu.cdm.cohort.population import refuse_without_persons
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.db.scopes import IdList
from omop_pu.cdm.values import AttritionStep, CodeCounts, Cohort, Integers, joined_ids
from omop_pu.core.draws import sample_draws
from omop_pu.core.errors import InputError, SystemFailure
from omop_pu.core.progress import Progress, silent
from omop_pu.study.model import Study

STAGE = "Counting the population"
SAMPLE_STAGE = "Drawing the sample"
CHANGED = "The population changed while it was read. Run the command again."
STANDARD_AGE = "standard_age"


@dataclass(frozen=True, eq=False)
class Request:
    """A study whose census is wanted, with what earlier runs ask of its sample."""

    study: Study
    seed: int
    kept: Integers = field(default_factory=lambda: joined_ids([]))
    """Persons who must be in it, such as those whose charts were drawn."""
    known: Integers = field(default_factory=lambda: joined_ids([]))
    """Persons with a verdict from outside, who are sampled as generously as the coded."""


@dataclass(frozen=True, eq=False)
class Census:
    """A population's exact counts, and its sample."""

    attrition: tuple[AttritionStep, ...]
    codes: CodeCounts
    digest: str
    person_ids: Integers
    coded: np.ndarray
    sampling: np.ndarray | None
    """As in `Cohort`. None if the sample holds everybody."""

    def applied_to(self, sample: Cohort) -> Cohort:
        """Give the sample's cohort its weights, and the counts of the population."""
        is_same = np.array_equal(sample.person_ids, self.person_ids)
        if not is_same or not np.array_equal(sample.coded, self.coded):
            raise SystemFailure(CHANGED)
        own = [each for each in sample.notices if each not in sample.codes.notices]
        return replace(
            sample,
            attrition=self.attrition,
            codes=self.codes,
            notices=(*own, *self.codes.notices),
            sampling=self.sampling,
            digest=None if self.sampling is None else self.digest,
        )


def counted_cohort(
    database: Database, study: Study, census: Census | None, progress: Progress = silent
) -> Cohort:
    """Extract a study's cohort, which with a `census` is its sample."""
    cohort = extract_cohort(database, study, progress)
    return census.applied_to(cohort) if census else cohort


def needs_census(database: Database, study: Study) -> bool:
    """Tell whether the CDM is too large for everybody's records to be read."""
    return person_rows(database) > study.analysis.sample_above


def census_of(database: Database, request: Request, progress: Progress = silent) -> Census:
    """Take one study's census."""
    [census] = take_census(database, [request], progress)
    if isinstance(census, InputError):
        raise census
    return census


def limited_to_sample(database: Database, census: Census | None) -> AbstractContextManager[None]:
    """Limit the queries to the sample of a census, if there is one."""
    if census is None:
        return database.limited_to(None)
    return database.limited_to(IdList(census.person_ids), census.person_ids)


def take_census(
    database: Database, requests: Sequence[Request], progress: Progress = silent
) -> list[Census | InputError]:
    """Give each study's census, or the reason why it has nobody or nobody who is coded."""
    refuse_without_persons(database)
    studies = [request.study for request in requests]
    tallies = [Tally(database, study) for study in studies]
    listed = [joined_ids([each.known, persons_in_files(each.study)]) for each in requests]
    slices = Slices(database)
    for ids in slices:
        progress(STAGE, slices.done, slices.total)
        tested = [tested_persons(database, study, ids) for study in studies]
        known = [joined_ids(both) for both in zip(listed, tested, strict=True)]
        marked = marked_persons(database, studies, ids, [*known, *(x.kept for x in requests)])
        for tally, own in zip(tallies, known, strict=True):
            tally.add(ids, marked, own)
        with database.limited_to(marked):
            rows = len(marked.ids) + CodeRecords.of(database).count()
        slices.note_rows(rows)
    progress(STAGE, slices.total, slices.total)

    found: list[Census | InputError] = []
    for request, tally in zip(requests, tallies, strict=True):
        progress(SAMPLE_STAGE, len(found), len(requests))
        try:
            found.append(_census(request, tally))
        except InputError as error:
            found.append(error.with_traceback(None))
    progress(SAMPLE_STAGE, len(found), len(requests))
    return found


def _census(request: Request, tally: Tally) -> Census:
    attrition = tally.attrition()
    codes = tally.codes or CodeCounts((), 0, ())
    refuse_without_codes(tally.database, request.study, codes)

    strata = _Strata(request.study, tally)
    sizes = strata.table[PERSONS].to_numpy()
    size = request.study.analysis.sample_size
    chances = chances_of(strata.table, strata.crossings, size)
    limits = limits_of(chances, sizes)
    candidates = pd.concat(_candidates(request, tally, strata, limits))
    candidates = candidates.drop_duplicates("person_id").sort_values("person_id")

    person_ids = candidates["person_id"].to_numpy()
    numbers = candidates["stratum"].to_numpy()
    if len(np.unique(numbers)) < len(sizes):
        raise SystemFailure(CHANGED)
    draws = sample_draws(person_ids, request.seed)
    is_kept = np.isin(person_ids, request.kept)
    inside, sampling = drawn_sample(numbers, draws, is_kept, chances, sizes)
    return Census(
        attrition=attrition,
        codes=codes,
        digest=_digest(tally, sizes.sum()),
        person_ids=person_ids[inside],
        coded=strata.table[CODED].to_numpy(dtype=bool)[numbers[inside]],
        sampling=sampling if inside.sum() < sizes.sum() else None,
    )


class _Strata:
    """The sampling strata of one study: the kinds of person, with their ages in groups.

    The groups of a standard population divide them too, so that each has its exact weight.
    """

    def __init__(self, study: Study, tally: Tally) -> None:
        self._age_groups = study.strata.age_groups
        self._standard_ages = sorted({x.from_age for x in study.strata.standard_population})
        factors = [name for name in tally.marked[0].kinds if name != PERSONS]
        self._factors = [*factors, STANDARD_AGE]
        self.unmarked = tally.unmarked()
        kinds = [self.unmarked, *(each.kinds for each in tally.marked)]
        every = pd.concat([self._levels(each).assign(persons=each[PERSONS]) for each in kinds])
        self._sizes = every.groupby(self._factors)[PERSONS].sum()
        self.table = self._sizes.reset_index()

        alone = [[name] for name in factors if name not in (CODED, KNOWN)]
        crossed = ([column_of(x, study) for x in names] for names in study.strata.by)
        self.crossings = alone + [[x for x in names if x in self._factors] for names in crossed]

    def numbers(self, kinds: pd.DataFrame) -> Integers:
        """Give the stratum of each row, or -1. A factor that the rows lack has the level 0."""
        return self._sizes.index.get_indexer(pd.MultiIndex.from_frame(self._levels(kinds)))

    def _levels(self, kinds: pd.DataFrame) -> pd.DataFrame:
        levels = kinds.reindex(columns=self._factors, fill_value=0)
        levels["age"] = np.digitize(kinds["age"], self._age_groups)
        levels[STANDARD_AGE] = np.digitize(kinds["age"], self._standard_ages)
        return levels


def _candidates(
    request: Request, tally: Tally, strata: _Strata, limits: np.ndarray
) -> Iterator[pd.DataFrame]:
    """Give the `person_id` and the `stratum` of the kept, and of all with a low enough draw."""

    def low_enough(person_ids: Integers, numbers: Integers) -> pd.DataFrame:
        wanted = sample_draws(person_ids, request.seed) < limits[numbers]
        wanted |= np.isin(person_ids, request.kept)
        return pd.DataFrame({"person_id": person_ids[wanted], "stratum": numbers[wanted]})

    for person_ids, rows, kinds in tally.marked:
        yield low_enough(person_ids, strata.numbers(kinds)[rows])
    if strata.unmarked.empty:
        return

    shares = limits[strata.numbers(strata.unmarked)].clip(max=1)
    sample = CellSample.of(strata.unmarked["cell"].to_numpy(), shares, request.seed)
    for ids, marked in tally.slices:
        persons = sampled_persons(tally.database, request.study, ids, sample)
        persons = persons[~persons["person_id"].isin(marked.ids)]
        numbers = strata.numbers(persons)
        if (numbers < 0).any():
            raise SystemFailure(CHANGED)
        yield low_enough(persons["person_id"].to_numpy(), numbers)


def _digest(tally: Tally, persons: int) -> str:
    """Tell one site's population from another's, whatever their samples."""
    digest = hashlib.sha256(str(persons).encode())
    for person_ids, rows, kinds in tally.marked:
        is_coded = kinds[CODED].to_numpy(dtype=bool)[rows]
        ages = kinds["age"].to_numpy()[rows]
        digest.update(np.column_stack([person_ids, ages])[is_coded].astype("<i8").tobytes())
    return digest.hexdigest()[:8]
