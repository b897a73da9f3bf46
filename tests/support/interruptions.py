"""A quick analysis, and ways to watch and stop one."""

from functools import cache

import numpy as np
import pandas as pd

from omop_pu import estimate_table, preset_study

STUDY = preset_study("ptsd", "2018-01-01", "2019-12-31")
REFITS = "Refitting with labels removed"


def quick_table():
    random = np.random.default_rng(0)
    case = random.random(600) < 0.4
    signs = {name: (random.normal(size=600) + 2 * case).round() for name in "ab"}
    return pd.DataFrame({**signs, "coded": case & (random.random(600) < 0.5)})


def quick_estimate(out=None, **options):
    return estimate_table(quick_table(), "coded", out, **{"methods": ["bbe"], "jobs": 1} | options)


@cache
def uninterrupted():
    run = quick_estimate()
    assert run.prevalence.corrected is not None
    return run


def assert_same_run(run, expected):
    assert run.model_dump_json() == expected.model_dump_json()
    pd.testing.assert_frame_equal(run.persons, expected.persons, check_exact=True)


class Watch:
    """A progress callback that notes the stages, and acts once when `stage` has `done` parts."""

    def __init__(self, stage=None, done=0, act=None):
        self.stages, self._moment, self._act = [], (stage, done), act

    def __call__(self, stage, done, total):
        self.stages.append(stage)
        if (stage, done) == self._moment:
            self._moment = None
            self._act()

    def saw(self, words):
        return any(words in stage for stage in self.stages)


def press_ctrl_c():
    raise KeyboardInterrupt


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
