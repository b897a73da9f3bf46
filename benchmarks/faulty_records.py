"""Whole runs on simulated databases with one fault each, and on one with none.

python -m benchmarks.faulty_records [--update-docs] [--jobs N]
"""

from dataclasses import dataclass, field
from typing import Any

from benchmarks.jobs import run_jobs
from benchmarks.pages import benchmark_parser, markdown_table, publish
from benchmarks.populations import as_duckdb
from omop_pu import run_study
from omop_pu.runs.run import Run
from omop_pu.study.file import parse_study
from synthetic_cdm import STUDY_END, STUDY_START, simulate

PERSONS, SEED = 20_000, 1
PTSD = {"preset": "ptsd"}


@dataclass(frozen=True)
class Fault:
    scenario: str
    warning: str | None
    setting: str = ""
    study: dict[str, Any] = field(default_factory=dict)


FAULTS = {
    "none": Fault("random", None),
    "short_observation": Fault("short_observation", "thin_records"),
    "empty_records": Fault("empty_records", "thin_records"),
    "one_day": Fault(
        "hurdle",
        "thin_records",
        ", one day with `lookback_days = 730`",
        {
            "period": {"start": STUDY_END, "end": STUDY_END},
            "condition": PTSD | {"lookback_days": 730},
        },
    ),
    "narrow_definition": Fault(
        "random",
        "related_code",
        ", F43.10 and F43.11 only",
        {"condition": {"icd10cm": ["F43.10", "F43.11"]}},
    ),
    "uncoded_visits": Fault("uncoded_visits", "uneven_coding"),
    "uncoded_site": Fault("uncoded_site", "uneven_coding"),
    "duplicates": Fault("duplicates", "duplicate_persons"),
}


def run_with(fault: Fault) -> tuple[Run, float]:
    """The run with the default methods, and the true prevalence among its persons."""
    cdm = simulate(PERSONS, fault.scenario, SEED)
    default = {"period": {"start": STUDY_START, "end": STUDY_END}, "condition": PTSD}
    with as_duckdb(cdm) as path:
        run = run_study(parse_study(default | fault.study), path, jobs=1)
    cases = cdm.truth.set_index("person_id")["case"]
    return run, float(cases.loc[run.persons["person_id"]].mean())


def faulty_records(name: str) -> list[str]:
    fault = FAULTS[name]
    run, truth = run_with(fault)
    headline, plausible = run.prevalence.corrected, run.prevalence.plausible
    assert headline and plausible
    return [
        f"`{fault.scenario}`{fault.setting}",
        f"{truth:.1%}",
        f"{headline.estimate:.1%}",
        f"{plausible.lower:.1%} to {plausible.upper:.1%}",
        f"`{run.verdict}`",
        ", ".join(f"`{check.code}`" for check in run.checks if check.status == "failed"),
    ]


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    rows = run_jobs(faulty_records, [(name,) for name in FAULTS], options.jobs)
    headings = [
        "Data and study",
        "Truth",
        "Headline",
        "Plausible range",
        "Verdict",
        "Failed checks",
    ]
    publish("simulator.md", {"faults": markdown_table(headings, rows)}, options.update_docs)


if __name__ == "__main__":
    main()
