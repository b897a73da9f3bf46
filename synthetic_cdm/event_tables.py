"""Records laid out as the CDM's event tables, with source codes, products and values."""

import numpy as np
import pandas as pd

from synthetic_cdm.care import NO_VISIT
from synthetic_cdm.catalogue import PRODUCT_FORMS, Catalogue, product_id
from synthetic_cdm.timeline import FIRST_ICD10_DAY, as_dates

UNMAPPED_SHARE = 0.02
EHR_RECORD, CLAIM_DIAGNOSIS, DISPENSED, VISIT_FROM_CLAIM = 32827, 38000230, 38000175, 44818517

# domain: table, date field, type concept
LAYOUTS = {
    "Condition": ("condition_occurrence", "condition_start_date", CLAIM_DIAGNOSIS),
    "Drug": ("drug_exposure", "drug_exposure_start_date", DISPENSED),
    "Procedure": ("procedure_occurrence", "procedure_date", EHR_RECORD),
    "Measurement": ("measurement", "measurement_date", EHR_RECORD),
    "Observation": ("observation", "observation_date", EHR_RECORD),
}


def visit_table(visits: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "visit_occurrence_id": np.arange(1, len(visits) + 1),
            "person_id": visits["person"] + 1,
            "visit_concept_id": visits["concept_id"],
            "visit_start_date": as_dates(visits["day"].to_numpy()),
            "visit_end_date": as_dates(visits["end_day"].to_numpy()),
            "visit_type_concept_id": VISIT_FROM_CLAIM,
        }
    )


def event_tables(
    records: pd.DataFrame, traits: pd.DataFrame, catalogue: Catalogue, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    tables = {}
    for domain, (name, date_field, type_id) in LAYOUTS.items():
        in_domain = (catalogue.concepts["domain_id"] == domain).to_numpy()
        chosen = records[in_domain[records["concept"].to_numpy()]]
        # In order of person and date, so that a row's id says nothing of how it arose.
        order = np.argsort(
            chosen["person"].to_numpy(np.int64) * 100_000 + chosen["day"].to_numpy(), kind="stable"
        )
        person, day, concept, visit, profile = (
            chosen[column].to_numpy()[order]
            for column in ("person", "day", "concept", "visit", "profile")
        )
        concept_id, source_id, source_value = _draw_codes(domain, concept, day, catalogue, rng)
        prefix = domain.lower()
        table = pd.DataFrame(
            {
                f"{name}_id": np.arange(1, len(person) + 1),
                "person_id": person.astype(np.int64) + 1,
                f"{prefix}_concept_id": concept_id,
                date_field: as_dates(day),
                f"{prefix}_type_concept_id": type_id,
                "visit_occurrence_id": pd.arrays.IntegerArray(visit + 1, visit == NO_VISIT),
                f"{prefix}_source_value": source_value,
                f"{prefix}_source_concept_id": source_id,
            }
        )
        if domain == "Drug":
            supply = rng.choice([7, 30, 90], len(day), p=[0.2, 0.6, 0.2])
            table = table.assign(
                drug_exposure_end_date=as_dates(day + supply - 1), days_supply=supply
            )
        elif domain == "Measurement":
            table = table.join(_draw_values(profile, concept, traits, catalogue, rng))
        elif domain == "Observation":
            values = _draw_values(profile, concept, traits, catalogue, rng)
            table = table.join(values.drop(columns=["range_low", "range_high"]))
        tables[name] = table
    return tables


def _draw_codes(
    domain: str,
    concept: np.ndarray,
    day: np.ndarray,
    catalogue: Catalogue,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, pd.Categorical]:
    """Each record's standard concept id, source concept id and source value."""
    # A concept that has no ICD code is its own source.
    sources = pd.concat([catalogue.concepts, catalogue.source_codes], ignore_index=True)
    source = concept.copy()
    if domain == "Condition":
        for vocabulary, in_era in (
            ("ICD9CM", day < FIRST_ICD10_DAY),
            ("ICD10CM", day >= FIRST_ICD10_DAY),
        ):
            codes = sources[sources["vocabulary_id"] == vocabulary]
            source[in_era] = _choose_source(concept[in_era], codes, catalogue, rng)

    concept_id = catalogue.concepts["concept_id"].to_numpy()[concept]
    source_id = sources["concept_id"].to_numpy()[source]
    if domain == "Drug":
        concept_id = product_id(concept, rng.integers(len(PRODUCT_FORMS), size=len(concept)))
    mapped = rng.random(len(concept)) >= UNMAPPED_SHARE
    # A PTSD record without an ICD code stays mapped, or no study could find it.
    mapped |= catalogue.is_ptsd(concept) & (source == concept)
    source_value = pd.Categorical(sources["concept_code"]).take(source)
    return concept_id * mapped, source_id * mapped, source_value


def _choose_source(
    concept: np.ndarray, codes: pd.DataFrame, catalogue: Catalogue, rng: np.random.Generator
) -> np.ndarray:
    """The index of one of the `codes` that map to each concept, or the concept if none does."""
    target = catalogue.rows_of(codes["maps_to"].astype(np.int64))
    by_target = codes.index.to_numpy()[np.argsort(target, kind="stable")]
    choices = np.bincount(target, minlength=len(catalogue.concepts))
    first_choice = choices.cumsum() - choices
    has_code = choices[concept] > 0
    source, wanted = concept.copy(), concept[has_code]
    source[has_code] = by_target[first_choice[wanted] + rng.integers(choices[wanted])]
    return source


def _draw_values(
    profile: np.ndarray,
    concept: np.ndarray,
    traits: pd.DataFrame,
    catalogue: Catalogue,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Values, units and normal ranges; missing for the concepts that take no value."""
    by_concept = catalogue.values.set_index("concept_id").reindex(catalogue.concepts["concept_id"])

    def parameter(name: str) -> np.ndarray:
        return by_concept[name].to_numpy(float)[concept]

    trait = traits.columns.get_indexer(by_concept["trait"].fillna("general"))[concept]
    level = np.sqrt(traits.to_numpy()[profile, trait])
    value = parameter("mean") + parameter("shift") * level
    value += parameter("sd") * rng.normal(size=len(profile))
    value = np.clip(value, parameter("minimum"), parameter("maximum"))
    scale = 10 ** parameter("decimals")
    return pd.DataFrame(
        {
            "value_as_number": np.round(value * scale) / scale,
            "unit_source_value": pd.Categorical(by_concept["unit"]).take(concept),
            "range_low": parameter("range_low"),
            "range_high": parameter("range_high"),
        }
    )
