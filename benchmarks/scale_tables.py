"""The scale benchmark's tables, from whatever has been measured."""

from collections.abc import Iterator, Mapping
from typing import Any

from benchmarks.pages import markdown_table
from benchmarks.scale_study import FIRST_STAGE
from omop_pu.cdm.cohort import extraction as cohort
from omop_pu.cdm.features import extraction as features

ENGINES = {"postgresql": "PostgreSQL", "duckdb": "DuckDB"}
EXTRACTION_STAGES = (FIRST_STAGE, cohort.STAGE, features.STAGE)
SIZED_PERSONS = 25_000_000

BySize = Mapping[int, Mapping[str, Any]]
Studies = Mapping[tuple[str, int], Mapping[str, Any]]


def scale_tables(data: BySize, baseline: BySize, ours: BySize, studies: Studies) -> dict[str, str]:
    headings_and_rows = {
        "data": (
            ["Persons", "Records each", "In the study", "Features", "Non-zero cells"],
            _data_rows(data),
        ),
        "baseline": (
            ["Persons", "Trees", "Bandwidth search", "Densities", "In all", "Error"],
            _baseline_rows(baseline),
        ),
        "estimate": (
            ["Persons", "CPU seconds", "Times cheaper", "Without the search", "Error"],
            _estimate_rows(ours, baseline),
        ),
        "studies": (
            [
                *("Database", "Persons", "Wall s", "CPU s", "Of it, analysis", "Peak MB"),
                *("Server CPU s", "Server peak MB", "Error"),
            ],
            _study_rows(studies, data),
        ),
        "growth": (["Database", "Persons", "Wall time", "CPU time", "Memory"], _growth(studies)),
        "stages": (
            ["Stage", *(f"{ENGINES[engine]}, {persons:,}" for engine, persons in studies)],
            _stage_rows(studies),
        ),
        "sizing": (
            ["Database", "From persons", "Extraction, minutes", "Analysis, minutes", "Peak GB"],
            _sizing_rows(studies),
        ),
    }
    tables = {}
    for name, (headings, found) in headings_and_rows.items():
        rows = list(found)
        tables[name] = markdown_table(headings, rows) if rows else "Not measured.\n"
    return tables


def _data_rows(data: BySize) -> Iterator[list[str]]:
    for persons, row in data.items():
        counts = [f"{row[name]:,}" for name in ("population", "features", "cells")]
        yield [f"{persons:,}", f"{row['records'] / persons:.1f}", *counts]


def _baseline_rows(baseline: BySize) -> Iterator[list[str]]:
    for persons, row in baseline.items():
        parts = [f"{row[name]:.1f}" for name in ("trees_cpu", "search_cpu", "densities_cpu", "cpu")]
        yield [f"{persons:,}", *parts, f"{row['error']:+.1%}"]


def _estimate_rows(ours: BySize, baseline: BySize) -> Iterator[list[str]]:
    for persons, row in ours.items():
        ratios = ["", ""]
        if slow := baseline.get(persons):
            ratios = [
                f"{(slow['cpu'] - less) / row['cpu']:.1f}" for less in (0, slow["search_cpu"])
            ]
        yield [f"{persons:,}", f"{row['cpu']:.1f}", *ratios, f"{row['error']:+.1%}"]


def _total(study: Mapping[str, Any], name: str) -> float:
    readings = [stage[name] for stage in study["stages"].values()]
    return max(readings) if name == "peak" else sum(readings)


def _analysis(study: Mapping[str, Any], name: str) -> float:
    stages = study["stages"].items()
    return sum(stage[name] for title, stage in stages if title not in EXTRACTION_STAGES)


def _study_rows(studies: Studies, data: BySize) -> Iterator[list[str]]:
    for (engine, persons), study in studies.items():
        server = [f"{_total(study, 'server_cpu'):.0f}", f"{study['server_peak'] / 1e6:,.0f}"]
        estimate = study["estimate"]
        yield [
            ENGINES[engine],
            f"{persons:,}",
            f"{_total(study, 'wall'):.0f}",
            f"{_total(study, 'cpu'):.0f}",
            f"{_analysis(study, 'cpu'):.0f}",
            f"{_total(study, 'peak') / 1e6:,.0f}",
            *(server if study["server_peak"] else ["", ""]),
            "none" if estimate is None else f"{estimate / data[persons]['truth'] - 1:+.1%}",
        ]


def _growth(studies: Studies) -> Iterator[list[str]]:
    for (engine, persons), study in studies.items():
        if smaller := studies.get((engine, persons // 10)):
            factors = [_total(study, n) / _total(smaller, n) for n in ("wall", "cpu", "peak")]
            step = f"{persons // 10:,} to {persons:,}"
            yield [ENGINES[engine], step, *(f"{factor:.1f}" for factor in factors)]


def _stage_rows(studies: Studies) -> Iterator[list[str]]:
    for title in dict.fromkeys(title for study in studies.values() for title in study["stages"]):
        stages = (study["stages"].get(title) for study in studies.values())
        cells = [
            f"{each['wall']:.0f} / {each['cpu']:.0f} / {each['peak'] / 1e6:,.0f}" if each else ""
            for each in stages
        ]
        yield [title, *cells]


def _sizing_rows(studies: Studies) -> Iterator[list[str]]:
    """A straight line through the two largest sizes measured on each database."""
    for engine, title in ENGINES.items():
        sizes = sorted(persons for name, persons in studies if name == engine)[-2:]
        if len(sizes) < 2:
            continue
        small, large = (_sized_figures(studies[engine, persons]) for persons in sizes)
        reach = (SIZED_PERSONS - sizes[1]) / (sizes[1] - sizes[0])
        figures = [b + max(b - a, 0) * reach for a, b in zip(small, large, strict=True)]
        yield [title, f"{sizes[0]:,} and {sizes[1]:,}", *(f"{each:.0f}" for each in figures)]


def _sized_figures(study: Mapping[str, Any]) -> tuple[float, float, float]:
    analysis = _analysis(study, "wall")
    return (_total(study, "wall") - analysis) / 60, analysis / 60, _total(study, "peak") / 1e9
