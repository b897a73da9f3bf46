"""A folder of format 1, as version 0.1.0 wrote it for 3,000 simulated persons."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from omop_pu import write_synthetic_cdm
from tests.support.command_line import PTSD
from tests.support.in_process import command

STORED = Path(__file__).parent.parent / "data" / "run_format_1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED, tmp_path / "old", ignore=shutil.ignore_patterns("share"))


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, part in parts for at, leaf in leaves(part, (*path, key)).items()}


def test_its_report_is_rebuilt_with_the_same_numbers(folder):
    assert command("report", folder).returncode == 0
    then, now = (json.loads((f / "share/results.json").read_bytes()) for f in (STORED, folder))
    assert leaves(then).items() <= leaves(now).items()
    assert "7.22%" in (folder / "share/report.html").read_text(encoding="utf-8")


def test_it_takes_a_rerun_of_its_study(folder, tmp_path):
    database = tmp_path.resolve() / "cdm.sqlite"
    write_synthetic_cdm(database, persons=300)
    # The stored hash is of a path on another machine, so it is made again by format 1's rule.
    identity = json.dumps(json.dumps([f"sqlite:///{database}", None, None]))
    manifest = json.loads((folder / "private/run.json").read_bytes())
    manifest["fingerprint"]["database"] = hashlib.sha256(identity.encode()).hexdigest()
    (folder / "private/run.json").write_text(json.dumps(manifest))

    done = command("run", *PTSD, "--db", database, "--out", folder, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["attrition"][0]["remaining"] == 300
