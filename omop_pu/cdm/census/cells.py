"""Asks the database for its persons by cell: age group, sex, race, ethnicity, site and years.

It knows nothing of their codes, so its rules end before those that need a code or a cohort.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Self

import numpy as np
import pandas as pd
from sqlglot import exp

from omop_pu.cdm.cohort.exclusions import BEYOND_ANY_AGE, Rule
from omop_pu.cdm.cohort.observation import end_of_data
from omop_pu.cdm.cohort.population import persons_values, rules_in_order
from omop_pu.cdm.cohort.time_at_risk import days_before_index, rules_before_washout
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.db.sample import Sample
from omop_pu.cdm.db.scopes import IdRange
from omop_pu.cdm.db.templates import Applied, Values, is_in
from omop_pu.cdm.features.matrix import VISITS
from omop_pu.cdm.values import Integers
from omop_pu.core.days import ORIGIN
from omop_pu.study.follow_up import COHORT_END
from omop_pu.study.model import Study
from omop_pu.study.window import window_values

CELL = ["age", "sex", "race", "ethnicity", "care_site", "first_year", "last_year"]
"""The factors that make a cell. The age is the first of its group, and the years are at risk."""
TIER_RATIO = 4
"""Each tier of a `CellSample` holds so many times the share of the one before."""
MOST_CELLS_LISTED = 16_000
"""With more cells a tier holds its share of every cell, so that no query gets too long."""
_ANY_NUMBER_OF_DAYS = date.max.toordinal()


def divides_by_site(study: Study) -> bool:
    """Tell whether a study has strata by care site."""
    return any("care_site" in names for names in study.strata.by)


def divides_time_at_risk(study: Study) -> bool:
    """Tell whether a study splits each person's time at risk among calendar years."""
    return bool(study.follow_up) and any("year" in names for names in study.strata.by)


def counted_rules(study: Study) -> list[Rule]:
    """Give the rules that the census applies, in the order of their numbers."""
    return rules_in_order(study) + (rules_before_washout(study) if _is_followed(study) else [])


def cell_values(study: Study, last_day: date) -> Values:
    """Give the values that person_cells.sql needs beyond those of persons.sql.

    `last_day` is the end of the data, and so of any follow-up.
    """
    standard_ages = (each.from_age for each in study.strata.standard_population)
    values: dict[str, object] = {
        "first_ages": {*study.strata.age_groups, *standard_ages},
        "window_start": window_values(study)["window_start"],
        "baseline_visits": Applied("site_visits"),
    }
    # No member of a cohort is left to the census.
    if divides_by_site(study) and not study.population.cohort:
        values["placed_persons"] = Applied("persons_at_sites")
    if _is_followed(study):
        values |= _follow_up_values(study, last_day)
    return values


def count_cells(database: Database, study: Study) -> pd.DataFrame:
    """Count the `persons` of the database's scope by cell, and by the rule that excludes them."""
    columns = ["excluded_by", *CELL, "cell", "persons"]
    counted = database.integers("census", _values(database, study), columns, events=[VISITS.table])
    return pd.DataFrame(counted)


@dataclass(frozen=True)
class CellSample:
    """Holds a share of every cell, and larger shares of those that need more."""

    tiers: tuple[tuple[Sample, frozenset[int] | None], ...]
    """From the lowest share up, each with its cells' numbers. None stands for every cell."""

    @classmethod
    def of(cls, cells: Integers, shares: np.ndarray, seed: int) -> Self:
        """Hold at least its share of each of these cells."""
        tiers: list[tuple[Sample, frozenset[int] | None]] = []
        held = 0.0
        share = float(shares.min())
        while held < shares.max():
            own = frozenset(cells[(held < shares) & (shares <= share)].tolist())
            is_listed = held > 0 and len(own) <= MOST_CELLS_LISTED
            tiers.append((Sample.share(share, seed), own if is_listed else None))
            held = share
            share = min(share * TIER_RATIO, float(shares.max()))
        return cls(tuple(tiers))

    def condition(self, person_id: Any) -> Any:
        tests = [
            exp.and_(is_in(exp.column("cell"), cells), sample.condition(person_id))
            for sample, cells in self.tiers
        ]
        return exp.or_(*tests)


def sampled_persons(
    database: Database, study: Study, ids: IdRange, sample: CellSample
) -> pd.DataFrame:
    """Give the `person_id` and the factors of a slice's eligible persons in a sample."""
    largest, _ = sample.tiers[-1]
    limits = {"person_sample": IdRange(ids.above, ids.up_to, largest), "cell_sample": sample}
    values = {**_values(database, study), **limits}
    rows = database.integers("candidates", values, ["person_id", *CELL], events=[VISITS.table])
    return pd.DataFrame(rows)


def _is_followed(study: Study) -> bool:
    """Tell whether index dates follow from observation alone, and so are known to the census."""
    return bool(study.follow_up and not study.population.cohort)


def _values(database: Database, study: Study) -> Values:
    last_day = ORIGIN + timedelta(end_of_data(database)) if _is_followed(study) else date.max
    return {**persons_values(database, study), **cell_values(study, last_day)}


def _follow_up_values(study: Study, last_day: date) -> dict[str, object]:
    follow_up = study.follow_up
    assert follow_up is not None
    latest = window_values(study)["period_end"]
    longest = (latest - study.period.start).days if follow_up.end == COHORT_END else follow_up.end
    oldest = study.population.max_age
    washout = follow_up.washout_days
    return {
        "screened_persons": Applied("followed_persons"),
        "baseline_visits": Applied("washout_visits"),
        # Observation that is renewed after the period still gives days at risk.
        "spans_until": latest,
        "days_before_index": days_before_index(study),
        "min_index_age": study.population.min_age,
        "max_index_age": BEYOND_ANY_AGE if oldest is None else oldest,
        "first_day_at_risk": follow_up.start,
        "last_day_at_risk": longest,
        "follow_up_until": min(last_day, latest),
        "is_by_year": int(divides_time_at_risk(study)),
        "washout_days": _ANY_NUMBER_OF_DAYS if washout == "all" else washout,
    }
