"""The sparse matrix of what is known about each person, apart from the label."""

import numpy as np

from omop_pu.cdm.cohort.concept_sets import concept_names, expand, set_notices
from omop_pu.cdm.cohort.label import resolve_label, revealing_concept_ids
from omop_pu.cdm.cohort.window import window_values
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.features import analyses
from omop_pu.cdm.features.analyses import DOMAINS, Analysis, Domain, describe_features, variant_of
from omop_pu.cdm.features.care_sites import care_site_names, main_care_sites
from omop_pu.cdm.features.cells import Cells
from omop_pu.cdm.features.own_features import own_rows
from omop_pu.cdm.features.relatives import find_relatives
from omop_pu.cdm.features.result_kinds import add_result_features
from omop_pu.cdm.query.alignment import align, locate
from omop_pu.cdm.query.rendering import Values
from omop_pu.cdm.tables import EVENT_TABLES, SOURCE_CODED_TABLES
from omop_pu.cdm.values import Cohort, Features, Integers
from omop_pu.core.errors import InputError
from omop_pu.core.notice import Notice
from omop_pu.core.progress import Progress, silent
from omop_pu.results.warnings import notice
from omop_pu.study.model import Study

STAGE = "Extracting features"


def extract_features(
    database: Database, study: Study, cohort: Cohort, progress: Progress = silent
) -> Features:
    """Build the feature matrix, without the concepts that would reveal the label.

    Parameters
    ----------
    database : Database
        The open CDM.
    study : Study
        The study.
    cohort : Cohort
        The persons, from `extract_cohort`.
    progress : callable, optional
        Called with the name of a stage, the number of its steps done and the total.

    Returns
    -------
    Features

    Raises
    ------
    InputError
        If no feature is left, or one of the study's own queries is refused.
    SystemFailure
        If the database fails.
    """
    steps = len(DOMAINS) + 2
    progress(STAGE, 0, steps)
    label = resolve_label(database, study)
    chosen = study.features
    excluded = expand(database, chosen.exclude_concept_set).members.union(
        chosen.exclude_concept_ids, study.reference_concept_ids
    )
    defining = revealing_concept_ids(database, label)
    hidden = defining | excluded
    values: Values = {
        **window_values(study),
        "label_tables": label.tables or database.present(EVENT_TABLES),
        "label_concept_ids": label.concept_ids,
        "hidden_concept_ids": hidden,
        "excluded_concept_ids": excluded,
    }
    cells = Cells(cohort.person_ids)
    notices: list[Notice] = []
    if chosen.exclude_concept_set:
        notices += set_notices(database, [chosen.exclude_concept_set], "the features' concept set")
    # First, so that a fault in a user's query shows before the long extractions.
    own = analyses.own_analyses([feature.name for feature in chosen.sql])
    for analysis, feature in zip(own, chosen.sql, strict=True):
        notices += _add_own(cells, analysis, own_rows(database, feature, study, values), cohort)
    window_days = cohort.observed_days
    if study.condition.lookback_days:
        window_days = _days(database, "window_days", values, cohort)
    if chosen.uses("demographics"):
        _add_demographics(cells, cohort, hidden)
        cells.add_for_everyone(analyses.OBSERVED_DAYS, window_days)
    # Even without visit features, since the checks compare groups by their use of care.
    visit_days = np.zeros_like(cohort.person_ids)
    if "visit_occurrence" in database.tables:
        visit_values = _for_table("visit_occurrence", values)
        visit_days = _days(database, "visit_days", visit_values, cohort, "visit_occurrence")
    if chosen.uses("visit"):
        cells.add_for_everyone(analyses.VISIT_DAYS, visit_days)
    for done, domain in enumerate(DOMAINS, start=1):
        progress(STAGE, done, steps)
        if chosen.uses(domain.name):
            notices += _add_domain(cells, database, domain, _for_table(domain.table, values))
    if not cells.count:
        raise InputError("No feature is left. Exclude less under [features].")
    matrix, ids = cells.finish()
    subjects = [variant_of(id_, cells.variants) for id_ in ids]
    named = {id_ for each in subjects for id_ in (each.concept_id, each.qualifier_id) if id_ > 0}
    names = concept_names(database, named)
    sites = main_care_sites(database, values, cohort.person_ids)
    relatives, carriers = find_relatives(database, label, defining, values, cohort.person_ids)
    progress(STAGE, steps, steps)
    return Features(
        matrix=matrix,
        columns=describe_features(ids, names, own, cells.variants),
        visit_days=visit_days,
        notices=tuple(dict.fromkeys(notices)),
        window_days=window_days,
        care_site_ids=sites,
        care_site_names=care_site_names(database, sites),
        relatives=relatives,
        relative_carriers=carriers,
    )


def _for_table(table: str, values: Values) -> Values:
    """A record with no source code is nobody's sibling, so the label's tables need no scan."""
    return values if table in SOURCE_CODED_TABLES else {**values, "label_concept_ids": ()}


def _add_own(cells: Cells, analysis: Analysis, rows: np.ndarray, cohort: Cohort) -> list[Notice]:
    positions, found = locate(cohort.person_ids, rows["person_id"])
    before = cells.count
    cells.add(analysis, positions, rows["concept_id"][found], rows["amount"][found])
    if cells.count > before:
        return [notice("own_sql_features")]
    return [notice("empty_domain.own_sql", query=analysis.measure)]


def _days(database: Database, template: str, values: Values, cohort: Cohort, *of: str) -> Integers:
    rows = database.integers(template, values, ("person_id", "days"), events=of)
    return align(cohort.person_ids, rows, "days")


def _add_demographics(cells: Cells, cohort: Cohort, hidden: frozenset[int]) -> None:
    cells.add_for_everyone(analyses.AGE, cohort.age)
    for analysis, concept_ids in (
        (analyses.SEX, cohort.gender_concept_ids),
        (analyses.RACE, cohort.race_concept_ids),
        (analyses.ETHNICITY, cohort.ethnicity_concept_ids),
    ):
        cells.add_for_everyone(analysis, ~np.isin(concept_ids, [0, *hidden]), concept_ids)


def _add_domain(cells: Cells, database: Database, domain: Domain, values: Values) -> list[Notice]:
    named = {"table": domain.table, "domain": domain.name.lower()}
    if domain.table not in database.tables:
        return [notice("missing_table", **named)]
    notices = []
    template = domain.template
    if template == "ingredient_days" and not {"concept", "concept_ancestor"} <= set(
        database.tables
    ):
        template = "concept_days"
        notices.append(notice("no_ingredients"))
    row_type = np.dtype(
        [("person_id", np.int64), ("concept_id", np.int64)]
        + [(analysis.measure, np.float64) for analysis in domain.measures]
    )
    before = cells.count
    in_several_units = add_result_features(cells, database, domain, values)

    def receive(chunk: np.ndarray) -> None:
        for analysis in domain.extremes if in_several_units else ():
            chunk[analysis.measure][np.isin(chunk["concept_id"], in_several_units)] = 0
        cells.add_chunk(domain.measures, chunk)

    database.stream(template, values, row_type, receive, events=[domain.table])
    if cells.count == before:
        notices.append(notice("empty_domain", **named))
    return notices
