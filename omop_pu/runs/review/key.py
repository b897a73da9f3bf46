"""The key to a sample: what the sheets withhold from their reviewers."""

from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from pydantic import BaseModel

from omop_pu.analysis.answers.review import undrawn_sample
from omop_pu.core.errors import InputError
from omop_pu.core.files import file_errors, write_atomically
from omop_pu.estimation.inputs import Integers
from omop_pu.runs.manifest import REVIEW_FOLDER, json_text, read_stored
from omop_pu.runs.persons_file import cohort_digest
from omop_pu.validation.answers.sample import Sample

KEY = f"{REVIEW_FOLDER}/key.json"


class Wave(BaseModel):
    """What was asked for, which is enough to write the wave's sheets again."""

    size: int
    seed: int
    strata: list[str] = []
    reviewers: list[str] = []
    overlap: float = 0
    xlsx: bool = False
    condition: str | None = None


class SampleKey(BaseModel):
    cohort: str
    seed: int
    id_column: str
    band_persons: list[int]
    ids: dict[str, str]
    """The person behind each chart, wave after wave."""
    bands: dict[str, int]
    waves: list[Wave] = []
    """Empty as release 15a5326 wrote it."""
    rebuilt: bool = False
    """The first wave is that release's, so the undrawn persons' bands were found from scores."""
    extendable: bool = True
    """False if the scores did not give the drawn charts the bands that they were drawn from."""

    def charts(self, wave: int) -> list[str]:
        """Waves are numbered from 1."""
        start = sum(each.size for each in self.waves[: wave - 1])
        return list(self.ids)[start : start + self.waves[wave - 1].size]

    def wave_of(self) -> dict[str, int]:
        return {chart: n for n in range(1, len(self.waves) + 1) for chart in self.charts(n)}


def read_key(folder: Path) -> SampleKey | None:
    return read_stored(SampleKey, folder / KEY) if (folder / KEY).is_file() else None


def current_key(folder: Path, persons: pd.DataFrame) -> SampleKey | None:
    """The key in today's form. It is refused if it stands for other persons."""
    if not (key := read_key(folder)):
        return None
    if key.cohort == cohort_digest(persons) and (key := upgraded(folder, key, persons)).waves:
        return key
    raise InputError(
        "The run's persons or codes have changed since this sample was drawn, so it no longer "
        f"stands for them. Move {folder / REVIEW_FOLDER} away and draw a new sample."
    )


def store_key(folder: Path, key: SampleKey, sample: Sample) -> None:
    """Each wave's design is a file of its own, which counts only once the key lists the wave."""
    with file_errors(folder / KEY):
        (folder / REVIEW_FOLDER).mkdir(mode=0o700, exist_ok=True)
        design = partial(np.savez_compressed, **vars(sample))
        write_atomically(_design_file(folder, len(key.waves)), design)
        write_atomically(folder / KEY, json_text(key))


def read_sample(folder: Path, waves: int) -> Sample:
    """The sample as it stood after so many waves. Later scores do not change it."""
    path = _design_file(folder, waves)
    with file_errors(path), path.open("rb") as file:
        try:
            return Sample(**np.load(file))
        except (ValueError, TypeError, EOFError, BadZipFile):
            raise InputError(f"{path} is damaged. Restore it from a copy.") from None


def upgraded(folder: Path, key: SampleKey, persons: pd.DataFrame) -> SampleKey:
    """Store the design behind a key of release 15a5326, which holds only the drawn charts'."""
    if key.waves:
        return key
    rows = pd.Index(persons.iloc[:, 0]).get_indexer(list(key.ids.values()))
    drawn, sizes = np.array([key.bands[chart] for chart in key.ids]), np.array(key.band_persons)
    coded = persons["coded"].to_numpy(dtype=bool)
    if (rows < 0).any() or (coded[rows] != (drawn == 0)).any():
        return key
    scores = persons["score"].to_numpy() if "score" in persons else np.zeros(len(persons))
    order, charts = np.lexsort((-scores, ~coded)), np.bincount(drawn, minlength=len(sizes))
    extendable = bool((_by_rank(order, sizes, len(persons))[rows] == drawn).all())
    # The drawn keep their bands in any case, so the estimate is that of the sample as drawn.
    bands = _by_rank(order[~np.isin(order, rows)], sizes - charts, len(persons))
    bands[rows] = drawn
    waves = [Wave(size=len(rows), seed=key.seed)]
    key = key.model_copy(update={"waves": waves, "rebuilt": True, "extendable": extendable})
    chances, risks = (charts / np.maximum(sizes, 1))[bands], undrawn_sample(persons, bands).risks
    store_key(folder, key, Sample(bands, risks, chances, rows))
    return key


def _by_rank(order: Integers, sizes: Integers, persons: int) -> Integers:
    bands = np.zeros(persons, dtype=np.int64)
    bands[order] = np.repeat(np.arange(len(sizes)), sizes)
    return bands


def _design_file(folder: Path, waves: int) -> Path:
    return folder / REVIEW_FOLDER / f"design_{waves}.npz"
