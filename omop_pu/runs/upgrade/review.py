"""Puts a chart review of format 1 into today's key and store of answers."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from pydantic import BaseModel

from omop_pu.core.files import file_errors
from omop_pu.core.stored import read_stored
from omop_pu.prevalence.analysis import PartResults
from omop_pu.prevalence.sample import Sample
from omop_pu.results.models import ChartReview
from omop_pu.review.key import KEY, SampleKey, Wave, bands_of, store_key
from omop_pu.review.roster import Roster
from omop_pu.review.store import Reading, Role, add_readings, all_readings
from omop_pu.runs.manifest import REVIEW_FOLDER
from omop_pu.tables.review_sheet import Answer

REVIEW_TOTALS = "private/reviewed.json"


def review_totals(folder: Path, persons: pd.DataFrame) -> ChartReview | None:
    """The figures of a review of these persons, which are all that 15a5326 kept of its answers."""
    if not (folder / REVIEW_TOTALS).is_file() or all_readings(folder / REVIEW_FOLDER):
        return None

    def own(stored: dict[str, Any]) -> dict[str, Any]:
        review = stored["review"] | {"release": "15a5326"}
        return {"review": review if stored["cohort"] == _cohort_digest(persons) else None}

    return read_stored(PartResults, folder / REVIEW_TOTALS, own).review


def _cohort_digest(persons: pd.DataFrame) -> str:
    ids, coded = list(map(str, persons.get("person_id", []))), persons["coded"].to_numpy(dtype=bool)
    return hashlib.sha256(json.dumps(ids).encode() + coded.tobytes()).hexdigest()


class _Key(BaseModel):
    cohort: str
    seed: int
    band_persons: list[int]
    ids: dict[str, str]
    bands: dict[str, int]
    waves: list[Wave] = []


class _Sheet(BaseModel):
    reviewer: str
    source: str
    adjudicates: bool
    answers: dict[str, Answer]
    notes: dict[str, str] = {}


class _Sheets(BaseModel):
    current: list[_Sheet] = []
    replaced: list[_Sheet] = []


def upgrade_review(folder: Path, read_roster: Callable[[], Roster]) -> None:
    """Store a review of format 1 anew, if there is one. Its own files stay as they are."""
    home = folder / REVIEW_FOLDER
    if (home / KEY).exists() or not (home / "key.json").is_file():
        return
    old = read_stored(_Key, home / "key.json")
    roster = read_roster()
    named = dict(zip(roster.shown, roster.ids, strict=True))
    charts = {chart: named.get(person, person) for chart, person in old.ids.items()}
    drawn = pd.Series([old.bands[chart] for chart in charts], list(charts.values()))
    sample = _design(home / f"design_{len(old.waves)}.npz", old, drawn, roster)
    if (path := home / "answers.json").is_file():
        sheets = read_stored(_Sheets, path)
        at = path.stat().st_mtime_ns // 1000
        readings = [
            Reading(
                person=charts[chart],
                answer=answer,
                role=Role.ADJUDICATION if sheet.adjudicates else Role.FIRST,
                notes=sheet.notes.get(chart, ""),
                at=when,
                **sheet.model_dump(include={"reviewer", "source"}),
            )
            for when, own in ((at - 1, sheets.replaced), (at, sheets.current))
            for sheet in own
            for chart, answer in sheet.answers.items()
            if answer or chart in sheet.notes
        ]
        add_readings(home, [Reading(person="", role=Role.SET_ASIDE, at=at), *readings])
    key = SampleKey(
        charts=charts,
        waves=old.waves or [Wave(size=len(charts), seed=old.seed)],
        first_bands=len(old.band_persons),
        traits=roster.traits_of(list(drawn.index)),
    )
    store_key(home, key, bands_of(sample, roster))


def _design(path: Path, key: _Key, drawn: pd.Series, roster: Roster) -> Sample:
    """Each person's band. Where it is not stored for these persons, their rank stands in for it."""
    persons = roster.persons
    coded = persons["coded"].to_numpy(dtype=bool)
    scores = persons["score"].to_numpy() if "score" in persons else None
    if path.is_file() and key.cohort == _cohort_digest(persons):
        with file_errors(path), path.open("rb") as file, suppress(ValueError, BadZipFile, EOFError):
            design = np.load(file)
            return Sample(design["bands"], design["risks"], design["rows"])
    ranks = pd.Series(0 if scores is None else -scores, persons.index)[~coded].rank(method="first")
    edges = np.cumsum(key.band_persons[1:]) * len(ranks) / max(sum(key.band_persons[1:]), 1)
    bands = np.zeros(len(coded), dtype=np.int64)
    bands[~coded] = 1 + np.searchsorted(edges, ranks)
    own = drawn.reindex(roster.ids).to_numpy()
    return Sample.undrawn(coded, scores, None, np.where(np.isnan(own), bands, own).astype(np.int64))
