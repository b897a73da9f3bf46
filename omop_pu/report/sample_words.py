"""Says that the records of a large CDM were read for a sample, and what follows from that."""

from collections.abc import Iterator

from omop_pu.report import formats as f
from omop_pu.report.citations import Citations
from omop_pu.results.counts import SampleSize
from omop_pu.results.models import SharedResults


def to_come(sample: SampleSize) -> str:
    """Say that a run will read a sample, for a count or a check."""
    return (
        "The CDM is large, so a run will read the records of a weighted sample of about "
        f"{f.count(round(sample.persons or 0, -2))} persons. The persons and the coded are "
        "counted in everybody."
    )


def in_brief(results: SharedResults) -> str | None:
    """Give a few words for the first page and the terminal."""
    if not results.sample:
        return None
    return f.sentences(
        f"Records were read for a weighted sample of {f.count(results.sample.persons)} persons.",
        "The numbers of persons and of the coded are those of the whole population.",
        results.time_at_risk and "The coded risk and rate are estimated from the sample.",
    )


def methods(results: SharedResults, cite: Citations) -> Iterator[str]:
    """Describe the sample in the methods."""
    if not (sample := results.sample):
        return
    yield (
        "The population, its strata and their coded persons were counted in full. Other records "
        f"were read for a stratified random sample of {f.count(sample.persons)} persons, of whom "
        f"{f.count(sample.coded)} were coded. The coded and small groups were oversampled."
    )
    yield (
        "Each sampled person was weighted by the size of their stratum over its sampled persons"
        f"{cite('Holt and Smith')}, in strata of being coded, sex, age, race, ethnicity and "
        "the study's groups."
    )
    if results.time_at_risk:
        yield "Person-time, and so the coded risks and rates, were estimated from the sample."


def fitted_persons(persons: int | None, results: SharedResults) -> str:
    """Say among whom a regression was fitted. A sample's number is a sum of weights."""
    if results.sample:
        return f"a weighted sample that stands for about {f.count(persons)} persons"
    return f"{f.count(persons)} persons"


def mark(results: SharedResults, is_estimated: bool = True) -> dict[str, bool]:
    """Give the column of a CSV file that tells estimated numbers of persons from counted ones."""
    return {"from_sample": is_estimated} if results.sample else {}
