"""Extracts a study's cohort and features, and keeps the features for a rerun."""

import json
from dataclasses import dataclass, fields
from typing import Any, get_type_hints

import numpy as np
from pydantic import TypeAdapter

from omop_pu import cdm
from omop_pu.analysis.settings import study_question
from omop_pu.core.progress import Progress
from omop_pu.runs.cache.checkpoints import Checkpoints, text_array
from omop_pu.runs.cache.database_state import FileStamps, row_counts
from omop_pu.runs.cache.digests import digest
from omop_pu.study.model import Study

Statements = list[tuple[str, str]]


@dataclass(frozen=True)
class Extractor:
    database: cdm.Database
    files: FileStamps
    progress: Progress

    def extract(self, study: Study, kept: Checkpoints | None) -> tuple[cdm.Cohort, cdm.Features]:
        """The cohort is always read again, as the surest sign that the data have changed."""
        database = self.database
        cohort = cdm.extract_cohort(database, study, self.progress)
        if kept is None:
            return cohort, cdm.extract_features(database, study, cohort, self.progress)
        key = digest([study_question(study), cohort, self._database_state()])
        if found := _load(kept, key):
            self.progress("Reusing the kept extraction", 1, 1)
            features, statements = found
            database.statements += statements
            return cohort, features
        before = len(database.statements)
        features = cdm.extract_features(database, study, cohort, self.progress)
        _store(kept, key, features, database.statements[before:])
        return cohort, features

    def _database_state(self) -> list[Any]:
        database = self.database
        content = self.files or row_counts(database)
        source = cdm.describe_source(database)
        return [database.identity, database.sample, database.tables, source, content]


def _store(kept: Checkpoints, key: str, features: cdm.Features, statements: Statements) -> None:
    parts = {field.name: getattr(features, field.name) for field in fields(features)}
    notes = {"matrix": kept.store_matrix(parts.pop("matrix")), "statements": statements}
    arrays = {
        name: part if isinstance(part, np.ndarray) else text_array(_adapter(name).dump_json(part))
        for name, part in parts.items()
    }
    described = [name for name, part in parts.items() if not isinstance(part, np.ndarray)]
    arrays["_notes"] = text_array(json.dumps(notes | {"as_json": described}))
    kept.store("features", key, arrays)


def _load(kept: Checkpoints, key: str) -> tuple[cdm.Features, Statements] | None:
    parts: dict[str, Any] | None = kept.load("features", key)
    if parts is None:
        return None
    notes = json.loads(parts.pop("_notes").tobytes())
    matrix = kept.load_matrix(notes["matrix"])
    if matrix is None:
        return None
    for name in notes["as_json"]:
        parts[name] = _adapter(name).validate_json(parts[name].tobytes())
    statements = [(name, text) for name, text in notes["statements"]]
    return cdm.Features(matrix=matrix, **parts), statements


def _adapter(field: str) -> TypeAdapter[Any]:
    return TypeAdapter(get_type_hints(cdm.Features)[field])
