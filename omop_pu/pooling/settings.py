"""The settings in which runs differ, and those in which pooled sites must agree."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from zlib import crc32

from omop_pu.core.errors import InputError
from omop_pu.results.models import SharedResults

Settings = Mapping[str, Any]

DEFINITION = (
    *("period.", "population.", "condition.", "follow_up.", "arms"),
    *("source", "strata.groups.", "pack.digest"),
)
# A group or a pack must agree only among the sites that have it.
OPTIONAL_SECTION = re.compile(r"strata\.groups\.[^.]*\.|pack\.")
# A site's own knowledge, or its own number for a cohort, and so no part of what is measured.
OF_THE_SITE = re.compile(
    r"(positive_predictive_value|follow_up\.sensitivity)(\.\d+)?$"
    r"|(cohort_table\.id|condition\.name|condition\.preset)$"
)
LONGEST_VALUE = 60


def settings_of(results: SharedResults) -> Settings:
    """Give a run's settings, each by its key in the study file where it has one."""
    settings: dict[str, Any] = {"source": "a CDM" if results.study else "a table"}
    if results.study:
        study = results.study.model_dump(mode="json", exclude={"name", "report"})
        settings.update(_flattened(study))
        if arms := results.study.population.arms:
            # Their ids name the strata that are pooled, and their order names the comparator.
            settings["arms"] = ", ".join(arms)
    elif results.stated_ppv is not None:
        settings["positive_predictive_value"] = results.stated_ppv
    if results.weights:
        settings["weights"] = results.weights.column
    if corrected := results.prevalence.corrected:
        settings["basis"] = corrected.basis
        settings["method"] = (results.prevalence.from_records or corrected).method
    settings["sampled"] = is_sampled(results)
    settings["seed"] = results.seed
    settings["version"] = results.versions.get("omop-pu")
    return settings


def is_sampled(results: SharedResults) -> bool:
    return any(warning.code == "sampled" for warning in results.warnings)


def differing_keys(settings: Mapping[str, Settings]) -> list[str]:
    """List the keys whose values are not the same in every run."""
    keys = dict.fromkeys(key for own in settings.values() for key in own)
    return [key for key in keys if len({repr(own.get(key)) for own in settings.values()}) > 1]


def spelled(value: Any) -> str:
    """Write a setting's value briefly."""
    if value is None:
        return "none"
    if isinstance(value, str):
        return value
    if not isinstance(value, list):
        return json.dumps(value)
    text = ", ".join(map(spelled, value)) or "none"
    if len(text) <= LONGEST_VALUE:
        return text
    # The checksum keeps two long lists apart that start alike.
    return f"{text[:LONGEST_VALUE]}... ({len(value)} in all, #{crc32(text.encode()):08x})"


def refuse_different_definitions(
    settings: Mapping[str, Settings], differing: Sequence[str]
) -> None:
    """Refuse to pool sites that measure different things."""
    for key in differing:
        if not key.startswith(DEFINITION) or OF_THE_SITE.search(key):
            continue
        values = {
            site: spelled(own.get(key)) for site, own in settings.items() if _applies(key, own)
        }
        first, *others = values
        for other in others:
            if values[other] != values[first]:
                raise InputError(
                    f"These runs measure different things, so they cannot be pooled: {key} is "
                    f"{values[first]} in {first} and {values[other]} in {other}. "
                    "Run one study file or pack at every site, or leave out --pool."
                )


def _applies(key: str, settings: Settings) -> bool:
    section = OPTIONAL_SECTION.match(key)
    return section is None or any(own.startswith(section[0]) for own in settings)


def _flattened(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in section.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, list):
            # The order of a list of codes means nothing.
            yield prefix + name, sorted(value, key=json.dumps)
        elif value is not None:
            yield prefix + name, value
