"""A folder of format 1, as version 0.1.0 wrote it for 3,000 simulated persons."""

import hashlib
import json
import shutil
import tarfile
from pathlib import Path

import pytest

from omop_pu import InputError, Run, rebuild_report, suppress, write_synthetic_cdm
from omop_pu.runs.finished import read_results
from omop_pu.runs.manifest import read_manifest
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


@pytest.fixture
def released(tmp_path):
    """The table's run of release 15a5326, which has a leak and a chart review."""
    with tarfile.open(STORED.parent.parent / "release" / "15a5326.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "table"


def shared(folder):
    return json.loads((folder / "share/results.json").read_bytes())


def messages(results):
    return {warning.code: warning.message for warning in results.warnings}


def test_its_warnings_keep_their_words_and_lose_only_what_is_unsafe(released):
    path = released / "private/results.json"
    stored = json.loads(path.read_bytes())
    disagree = "The answer depends on the method{}. Report these side by side."
    apart = ": PULSCAR gives 7.77%, against the headline's 4.33%"
    stored["warnings"].append({"code": "methods_disagree", "message": disagree.format(apart)})
    path.write_text(json.dumps(stored))
    then = {warning["code"]: warning["message"] for warning in stored["warnings"]}

    results = read_results(released)
    assert messages(results) == messages(suppress(results, 5)) == then
    assert messages(suppress(results, 5, 10)) == then | {
        "label_leak": then["label_leak"].replace(" Without it the estimate is 20.34%.", ""),
        "methods_disagree": disagree.format(""),
    }
    strict = suppress(results, results.leak.carriers[0] + 1)
    assert "referral" not in strict.model_dump_json()
    assert "too few persons have to be named" in messages(strict)["label_leak"]


def test_its_methods_are_named_and_credited(folder):
    assert rebuild_report(folder).methods["pulscar"].display_name == "PULSCAR"
    assert "PULSCAR (Kumar and Lambert, 2024)" in (folder / "share/methods.txt").read_text("utf-8")


def test_the_folder_remembers_every_report_setting(released):
    review = ("review", "estimate", released, released.parent / "table_answers.csv")
    for arguments, expected in (
        (("report", released, "--min-cell-count", "11", "--round-counts-to", "5"), (11, 5)),
        (("report", released, "--cdm-name", "St Elsewhere"), (11, 5)),
        (review, (11, 5)),
        ((*review, "--min-cell-count", "7"), (7, 5)),
        (("report", released, "--round-counts-to", "0"), (7, 0)),
    ):
        printed = json.loads(command(*arguments, "--json").stdout)
        assert printed == shared(released)
        assert (printed["min_cell_count"], printed["round_counts_to"]) == expected
        assert read_manifest(released).min_cell_count == expected[0]
    assert "St Elsewhere" in (released / "share/summarised_result.csv").read_text("utf-8")


def test_a_minimum_that_the_release_raised_stays(released):
    (released / "share/results.json").write_text(json.dumps({"min_cell_count": 11}))
    assert rebuild_report(released).min_cell_count == 11


def test_a_run_stands_for_its_folder(folder):
    run = Run.model_construct(**dict(read_results(folder)), folder=folder)
    assert rebuild_report(run, 11).min_cell_count == shared(folder)["min_cell_count"] == 11
    with pytest.raises(InputError, match="no run folder"):
        rebuild_report(run.model_copy(update={"folder": None}))
