"""Opens what earlier releases stored. No other file of `runs` knows of an old format.

Format 1 was written by the releases 15a5326 and 4603fc7. It has no analysis.json, so its figures
are shown as they were stored, until charts or a rerun have them built anew.
"""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from pydantic import BaseModel

from omop_pu.core.files import file_errors
from omop_pu.core.stored import read_stored
from omop_pu.estimation import METHODS
from omop_pu.prevalence.analysis import Analysis, Assumptions, PartResults, records_of
from omop_pu.prevalence.records import CALIBRATION, REPEAT_CODES
from omop_pu.prevalence.sample import Sample
from omop_pu.results.models import FORMAT_VERSION, ChartReview, Fitted, Results
from omop_pu.results.warnings import AS_STORED, VARIANT, notice
from omop_pu.review.key import KEY, SampleKey, Wave, bands_of, ids_of, store_key, traits_of
from omop_pu.review.store import Reading, Role, add_readings, all_readings
from omop_pu.runs.manifest import PERSONS, RESULTS, REVIEW_FOLDER
from omop_pu.runs.persons_file import read_persons
from omop_pu.study.groups import OWN_FACTOR, factor_of, with_prefix
from omop_pu.tables.review_sheet import Answer
from omop_pu.validation.checks import Check

BEFORE_REVIEW = "private/before_review/results.json"
REVIEW_TOTALS = "private/reviewed.json"
SWAPPED = {"km1": "km2", "km2": "km1"}
# Release 15a5326 stored only words. These find the parts of them that disclosure may withhold.
_PARTS = {
    "label_leak": r"(?P<opening>Nearly only coded persons have )(?P<features>.*)"
    r"(?P<middle>\. If that follows .*)(?P<estimates> Without it the estimate is [\d.]+%\.)"
    r"(?P<closing>.*)",
    "methods_disagree": r"(?P<opening>.*?)(?P<estimates>: .* against the headline's [\d.]+%)"
    r"(?P<closing>.*)",
}


def upgraded_results(stored: dict[str, Any]) -> dict[str, Any]:
    """The content of a results.json, private or shared, in today's shape."""
    if stored["format_version"] >= FORMAT_VERSION:
        return stored
    release = "4603fc7" if "review_plan" in stored else "15a5326"
    methods = {SWAPPED.get(key, key): x for key, x in stored.get("methods", {}).items()}
    stored["methods"] = {key: methods[key] for key in METHODS if key in methods}
    for key, method in stored["methods"].items():
        method.update(display_name=METHODS[key].display_name, citation=METHODS[key].citation)
        total = (method.get("label_removal") or {}).get("corrected_prevalence")
        method.setdefault(
            "corrected", total and dict.fromkeys(["estimate", "lower", "upper"], total)
        )
    stored["favoured_method"] = SWAPPED.get(key := stored.get("favoured_method") or "", key or None)
    if errors := (stored.get("truth") or {}).get("method_errors"):
        stored["truth"]["method_errors"] = {SWAPPED.get(key, key): x for key, x in errors.items()}
    leaking = (stored.get("leak") or {}).get("features", [])
    for warning in (stored.get("records_only") or {}).get("warnings", []):
        _upgrade_warning(warning, leaking)
    for row in (stored, *stored.get("strata", [])):
        for warning in row.get("warnings", []):
            _upgrade_warning(warning, leaking)
        _upgrade_row(row, release)
    if stored.get("review"):
        stored["review"]["release"] = release
    coded, uncoded = stored["population"]["coded"], stored["prevalence"].get("uncoded_cases")
    stored["profile"] = [
        _carriers(row, stored["population"]["persons"], coded, uncoded, bool(stored.get("study")))
        for row in stored.get("profile", [])
        if coded and row["coded"] is not None and row["others"] is not None
    ]
    sensitivities = {
        (x["factor"], x["level"]): x for x in (stored.get("coding") or {}).get("groups", [])
    }
    for row in stored.get("characteristics", []):
        row["coding_sensitivity"] = sensitivities.get((row["factor"], row["level"]), {}).get(
            "sensitivity"
        )
    return stored | {"format_version": FORMAT_VERSION}


def _upgrade_row(row: dict[str, Any], release: str) -> None:
    found = row["prevalence"]
    found.setdefault("from_records", found.get("corrected"))
    for name in ("corrected", "from_records"):
        if headline := found.get(name):
            method = SWAPPED.get(headline["method"], headline["method"])
            found[name] = headline | {"method": method, "release": release}
    if limits := found.get("coding_sensitivity_interval"):
        limits["estimate"] = found["coding_sensitivity"]
    if not (headline := found.get("corrected")):
        return
    if headline.get("basis", "records") == "records":
        row["verdict"], wide = "caution", found.get("plausible") or {}
        warning = notice(
            "stored_figures", release=release, lower=wide.get("lower"), upper=wide.get("upper")
        )
        row["warnings"] = [vars(warning), *row.get("warnings", [])]
    elif sensitivity := found.get("coding_sensitivity"):
        # The stored predictive value was the study's assumption, which answers had replaced.
        coded = found["coded"]["estimate"]
        found["positive_predictive_value"] = coded and min(
            1, sensitivity * headline["estimate"] / coded
        )


def _upgrade_warning(warning: dict[str, Any], leaking: list[str]) -> None:
    """It keeps its stored words, which are worded anew for sharing from the same parts."""
    found = re.fullmatch(_PARTS.get(warning["code"], "(?P<opening>.*)"), warning["message"], re.S)
    if found and ("values" not in warning or warning["code"] in _RETIRED):
        values: dict[str, Any] = found.groupdict()
        if names := values.get("features"):
            values["features"] = leaking if "; ".join(leaking) == names else [names]
        warning["values"] = values | {VARIANT: AS_STORED}


# Warnings of release 4603fc7 that are raised no more. None of them held a count or an estimate.
_RETIRED = (
    *("at_floor", "review_too_small", "unread_charts", "too_few_answers", "few_answers"),
    *("not_calibrated", "small_cells", "reference_without_value", "reference_units"),
    *("other_vocabulary", "born_after_period", "own_sql_features", "answers_replaced"),
)


def _carriers(
    row: dict[str, Any], persons: int, coded: int, uncoded: dict[str, float] | None, study: bool
) -> dict[str, Any]:
    """A leading feature's counts, from the shares of each kind of person who carry it."""
    cases = uncoded["estimate"] if uncoded and row["uncoded"] is not None else 0
    among_cases = cases * (row["uncoded"] or 0)
    return {
        "factor": "leading conditions and drugs" if study else "leading features",
        "level": row["name"],
        "persons": round(
            coded * row["coded"] + among_cases + (persons - coded - cases) * row["others"]
        ),
        "coded": round(coded * row["coded"]),
        "uncoded_cases": among_cases if cases else None,
    }


def stored_analysis(folder: Path, persons: pd.DataFrame) -> Analysis:
    """What a folder of format 1 holds of an analysis. Its years keep their stored figures."""
    path = folder / (BEFORE_REVIEW if (folder / BEFORE_REVIEW).is_file() else RESULTS)
    results = read_stored(Results, path, upgraded_results)
    assumed = Assumptions(columns=tuple(with_prefix(persons, OWN_FACTOR)))
    if results.study:
        assumed = Assumptions.of(results.study)
    elif results.reference:
        test = results.reference.model_dump(include=set(Assumptions.model_fields))
        assumed = assumed.model_copy(update=test)
    of_records = results.records_only.warnings if results.records_only else results.warnings
    warnings, codes = {each.code: each for each in of_records}, {row.code for row in results.checks}
    retired = {*codes, "stored_figures", "review_outdated", "reference_too_small", "untested_group"}
    own = [each for each in results.warnings if each.code not in retired]
    fitted = Fitted.model_validate(dict(results) | {"warnings": own})

    records, count = None, results.methods.get(REPEAT_CODES)
    if (headline := results.prevalence.from_records) and "score" in persons:
        # What the stored range allowed beyond its usual factor was a failed check's bias factor.
        wide = json.loads(path.read_bytes())["prevalence"].get("plausible") or {}
        usual = (wide.get("factor") or np.inf) * headline.ends[2]
        biases = [wide.get("upper", 0) / usual / CALIBRATION.unseen]
        named = headline.method if results.headline_named or not results.coding else None
        records = records_of(
            fitted, persons, assumed, named, count.corrected if count else None, biases
        )
    rows: dict[str, Any] = {
        name: [row for row in getattr(results, name) if name == "trends" or "year" in row.levels]
        for name in ("strata", "differences", "trends")
    }
    listed = [(row.factor, row.level) for row in results.characteristics]
    listed += [(factor_of(by), x) for row in results.strata for by, x in row.levels.items()]
    levels: dict[str, list[str]] = {}
    for name in persons:
        factor = factor_of(name.removeprefix(OWN_FACTOR))
        levels[name] = list(dict.fromkeys(level for each, level in listed if each == factor))
    return Analysis(
        fitted=fitted,
        assumed=assumed,
        checks=[
            Check(row.code, row.status, warnings.get(row.code))
            for row in results.checks
            if row.basis == "records"
        ],
        records=records,
        levels={name: each for name, each in levels.items() if each and name != "age"},
        as_stored=PartResults(**rows),
    )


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


def upgrade_review(folder: Path) -> None:
    """Puts a review of format 1 into today's key and store. Its own files stay as they are."""
    home = folder / REVIEW_FOLDER
    if (home / KEY).exists() or not ((home / "key.json").is_file() and (folder / PERSONS).exists()):
        return
    old, persons = read_stored(_Key, home / "key.json"), read_persons(folder)
    named = dict(zip(persons.iloc[:, 0].astype(str), ids_of(persons), strict=True))
    charts = {chart: named.get(person, person) for chart, person in old.ids.items()}
    drawn = pd.Series([old.bands[chart] for chart in charts], list(charts.values()))
    sample = _design(home / f"design_{len(old.waves)}.npz", old, drawn, persons)
    if (path := home / "answers.json").is_file():
        sheets, at = read_stored(_Sheets, path), path.stat().st_mtime_ns // 1000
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
        traits=dict(traits_of(persons, list(drawn.index))),
    )
    store_key(home, key, bands_of(sample, persons))


def _design(path: Path, key: _Key, drawn: pd.Series, persons: pd.DataFrame) -> Sample:
    """Each person's band. Where it is not stored for these persons, their rank stands in for it."""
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
    own = drawn.reindex(ids_of(persons)).to_numpy()
    return Sample.undrawn(coded, scores, None, np.where(np.isnan(own), bands, own).astype(np.int64))


def shared_minimum(folder: Path) -> int:
    """Release 15a5326 recorded a raised minimum cell count in the shared results alone."""
    try:
        return int(json.loads((folder / "share/results.json").read_bytes())["min_cell_count"])
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return 0
