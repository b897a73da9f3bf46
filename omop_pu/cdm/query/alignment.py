"""Line a query's rows up with the cohort."""

import numpy as np

from omop_pu.cdm.values import Integers


def locate(person_ids: Integers, wanted: Integers) -> tuple[Integers, np.ndarray]:
    """The positions in ascending `person_ids` of those found, and a mask of who was found."""
    positions = np.searchsorted(person_ids, wanted).clip(max=len(person_ids) - 1)
    found = person_ids[positions] == wanted
    return positions[found], found


def align(person_ids: Integers, rows: np.ndarray, column: str) -> Integers:
    """One value for each person, and 0 for those without a row."""
    positions, found = locate(person_ids, rows["person_id"])
    aligned = np.zeros(len(person_ids), dtype=np.int64)
    aligned[positions] = rows[column][found]
    return aligned
