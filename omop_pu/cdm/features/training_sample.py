"""The persons whose every feature is read, as a rule that the database applies by itself.

No query lists a person's id, since servers keep their queries in logs.
"""

from dataclasses import dataclass

from omop_pu.cdm.cohort.label import Label
from omop_pu.cdm.cohort.membership import entry_source
from omop_pu.cdm.cohort.window import window_values
from omop_pu.cdm.db.database import Database
from omop_pu.cdm.query.predicates import Lookup
from omop_pu.cdm.query.rendering import Values
from omop_pu.cdm.query.sample import Sample
from omop_pu.cdm.values import Integers
from omop_pu.study.model import Study


@dataclass(frozen=True, eq=False)
class TrainingSample:
    """Every one of `person_ids` is in `of_everyone`, or else is coded and in `of_coded`."""

    person_ids: Integers
    of_everyone: Sample
    of_coded: Sample

    def values(self, database: Database, study: Study, label: Label) -> Values:
        """What limits feature_events.sql to these persons, and perhaps a few more."""
        values = {"sample_of_everyone": self.of_everyone, "sample_of_coded": self.of_coded}
        if cohort := study.condition.cohort:
            entries, table = entry_source(database, cohort)
            own = {**entries, "inspected": table, "first_day": window_values(study)["window_start"]}
            template = "training_members"
        else:
            own, template = label.values(), "training_persons"
        return {**own, **values, "featured_person_ids": Lookup((), ((template, "person_id"),))}
