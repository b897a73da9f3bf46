"""A chart review of a finished run: draws the sheet, and adds its answers to the results."""

import hashlib
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from omop_pu.analysis.answers.review import undrawn_sample
from omop_pu.core.errors import InputError
from omop_pu.core.files import file_errors, write_atomically
from omop_pu.report.exports.csv_files import csv_text
from omop_pu.results.models import Results
from omop_pu.results.review import ChartReview, ReviewBand
from omop_pu.runs.finished import read_results, store_review
from omop_pu.runs.lock import locked
from omop_pu.runs.manifest import json_text, read_stored
from omop_pu.runs.persons_file import cohort_digest, read_persons
from omop_pu.runs.run import Run, folder_of
from omop_pu.tables.reading import TableSource
from omop_pu.tables.review_sheet import blank_sheet, read_answers
from omop_pu.validation.answers.tally import Tally

SHEET = "private/review/sheet.csv"
KEY = "private/review/key.json"
SMALLEST_SAMPLE = 20


class SampleKey(BaseModel):
    """What the sheet withholds from its reviewers."""

    cohort: str
    seed: int
    id_column: str
    band_persons: list[int]
    ids: dict[str, str]
    bands: dict[str, int]


def sample_review(folder: Run | str | Path, size: int = 300, seed: int = 0) -> Path:
    """Draw a blinded sheet of charts to review.

    Parameters
    ----------
    folder : Run, str or pathlib.Path
        A finished run, or its folder.
    size : int, default 300
        How many charts to draw.
    seed : int, default 0
        The same seed draws the same charts.

    Returns
    -------
    pathlib.Path
        The sheet.
    """
    with locked(folder := folder_of(folder)):
        return _write_sample(folder, size, seed)


def _write_sample(folder: Path, size: int, seed: int) -> Path:
    read_results(folder)
    key, sheet = _draw(folder, size, seed), folder / SHEET
    with file_errors(sheet):
        # The key of a sheet that is out for review is all that can read its answers.
        if sheet.exists() or (
            (folder / KEY).exists() and read_stored(SampleKey, folder / KEY) != key
        ):
            raise InputError(
                f"{sheet.parent} holds a sample already. Fill in its sheet, or move that folder "
                "away to draw another."
            )
        sheet.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(folder / KEY, json_text(key))
        write_atomically(sheet, csv_text(blank_sheet(key.ids, key.id_column)))
    return sheet


def estimate_review(
    folder: Run | str | Path, sheet: TableSource, min_cell_count: int | None = None
) -> Results:
    """Add a filled sheet's estimates to a run and its report.

    Parameters
    ----------
    folder : Run, str or pathlib.Path
        A finished run, or its folder.
    sheet : str, pathlib.Path or pandas.DataFrame
        The filled sheet.
    min_cell_count : int, optional
        Smaller counts are hidden in the shared files. By default, the folder's setting.

    Returns
    -------
    Results
        With nothing hidden.
    """
    with locked(folder := folder_of(folder)):
        return _add_answers(folder, sheet, min_cell_count)


def _add_answers(folder: Path, sheet: TableSource, min_cell_count: int | None) -> Results:
    read_results(folder)
    if not (folder / KEY).is_file():
        raise InputError(f"{folder} has no review sample. Draw one with `omop-pu review sample`.")
    key = read_stored(SampleKey, folder / KEY)
    if key.cohort != cohort_digest(read_persons(folder)):
        raise InputError(
            "The run's persons or codes have changed since this sample was drawn, so it no longer "
            f"stands for them. Move {(folder / KEY).parent} away and draw a new sample."
        )
    review = _summarise(key, read_answers(sheet, key.ids, key.id_column))
    return store_review(folder, review, key.cohort, min_cell_count)


def _draw(folder: Path, size: int, seed: int) -> SampleKey:
    persons = read_persons(folder)
    if not SMALLEST_SAMPLE <= size <= len(persons):
        raise InputError(
            f"The size must be at least {SMALLEST_SAMPLE}, and at most the number of persons."
        )
    if seed < 0:
        raise InputError("The seed must be a whole number from 0 up.")
    design = undrawn_sample(persons).with_wave(size, seed)
    drawn = design.rows
    ids, cohort = persons.iloc[drawn, 0].tolist(), cohort_digest(persons)
    # The tag tells this sample's sheet from any other's.
    tag = hashlib.sha256(repr([cohort, ids]).encode()).hexdigest()[:6]
    charts = [f"chart-{tag}-{number:0{len(str(size))}}" for number in range(1, size + 1)]
    return SampleKey(
        cohort=cohort,
        seed=seed,
        id_column=persons.columns[0],
        band_persons=design.persons.tolist(),
        ids=dict(zip(charts, ids, strict=True)),
        bands=dict(zip(charts, design.bands[drawn].tolist(), strict=True)),
    )


def _summarise(key: SampleKey, answers: dict[str, bool]) -> ChartReview:
    persons = np.array(key.band_persons)
    reviewed, cases = np.zeros_like(persons), np.zeros_like(persons)
    for chart, is_case in answers.items():
        reviewed[key.bands[chart]] += 1
        cases[key.bands[chart]] += is_case
    tally, names = Tally(persons, reviewed, cases), _band_names(len(persons))
    estimates = {
        "prevalence": tally.prevalence(),
        "positive_predictive_value": tally.positive_predictive_value(),
        "sensitivity": tally.sensitivity(),
    }
    reasons = dict.fromkeys(estimates, "no chart shows a case")
    if tally.unanswered.any():
        empty = names[int(np.argmax(tally.unanswered))]
        because = f"no chart of the band “{empty}” has an answer. Review the remaining charts"
        reasons = dict.fromkeys(estimates, because)
    reasons["positive_predictive_value"] = "no coded person's chart has an answer"
    return ChartReview.model_validate(
        {
            "sampled": len(key.ids),
            "unreviewed": len(key.ids) - len(answers),
            "bands": [
                ReviewBand(name=name, persons=persons[k], reviewed=reviewed[k], cases=cases[k])
                for k, name in enumerate(names)
            ],
            "why_not": {name: reasons[name] for name in estimates if estimates[name] is None},
            **estimates,
        }
    )


def _band_names(bands: int) -> list[str]:
    if bands == 2:
        return ["Coded", "Unlabelled"]
    ends = {1: " (highest scores)", bands - 1: " (lowest scores)"}
    return ["Coded", *(f"Unlabelled {band}{ends.get(band, '')}" for band in range(1, bands))]
