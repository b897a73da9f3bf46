"""Run folders, study files and review sheets that earlier releases wrote, for simulated persons."""

import hashlib
import json
import tarfile
from pathlib import Path

import pytest

import omop_pu
import synthetic_cdm
from omop_pu import InputError, Run, rebuild_report, suppress
from omop_pu.runs.finished import read_results, read_store
from omop_pu.runs.manifest import read_manifest
from tests.release import studies
from tests.support.in_process import command

NAMES = ["cdm", "table"]
# What format 2 no longer has, or holds in another shape.
RESHAPED = (
    *("plausible", "capture_recapture", "groups", "max_gamma", "smallest_count", "about", "bounds"),
    *("format_version", "profile", "km1", "km2", "favoured_method", "warnings", "verdict"),
)


@pytest.fixture(params=["15a5326", "4603fc7"])
def home(request, tmp_path):
    with tarfile.open(Path(__file__).parent / f"{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path / request.param, filter="data")
    return tmp_path / request.param


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, part in parts for at, leaf in leaves(part, (*path, key)).items()}


def stored(folder, part):
    return json.loads((folder / part / "results.json").read_bytes())


def messages(results):
    return {warning.code: warning.message for warning in results.warnings}


@pytest.mark.parametrize("name", NAMES)
def test_a_folder_opens_whole_and_its_figures_bear_their_releases_name(home, name):
    then, results = stored(home / name, "private"), read_results(home / name)
    kept = {
        path: value
        for path, value in leaves(then).items()
        if not any(part in str(path) for part in RESHAPED) and path[:2] != ("methods", "review")
        if path[-1] != "positive_predictive_value" or name == "cdm"
    }
    assert kept.items() <= leaves(results.model_dump(mode="json")).items()
    assert {each["code"] for each in then["warnings"]} <= set(messages(results))
    assert len(read_store(home / name).persons) == results.population.persons
    assert results.prevalence.corrected.release == home.name
    assert results.verdict == "caution" or results.basis == "review"

    files = {path.name for path in (home / name / "share").iterdir()}
    assert command("report", home / name).returncode == 0
    assert home.name in (home / name / "share/report.html").read_text(encoding="utf-8")
    assert files <= {path.name for path in (home / name / "share").iterdir()}
    assert stored(home / name, "private") == then
    shared = stored(home / name, "share")
    assert shared["population"]["coded"] == pytest.approx(then["population"]["coded"], abs=2)
    assert "plausible" not in shared["prevalence"]


@pytest.mark.parametrize("home", ["4603fc7"], indirect=True)
def test_km1_and_km2_get_their_right_names(home):
    then, now = stored(home / "cdm", "private")["methods"], read_results(home / "cdm").methods
    assert then["km1"]["alpha"] != then["km2"]["alpha"]
    assert (now["km1"].alpha, now["km2"].alpha) == (then["km2"]["alpha"], then["km1"]["alpha"])
    assert (now["km1"].display_name, now["km2"].display_name) == ("KM1", "KM2")


@pytest.mark.slow
def test_its_sheets_are_still_read_and_its_years_keep_their_stored_figures(home):
    then = stored(home / "table", "private")["review"]
    again = omop_pu.estimate_review(home / "table", home / "table_answers.csv").review
    assert then["prevalence"]["lower"] < again.prevalence.estimate < then["prevalence"]["upper"]
    assert [band.cases for band in again.bands] == [band["cases"] for band in then["bands"]]

    before, truth = read_results(home / "cdm"), studies.simulated().truth.case.mean()
    for _ in range(2):
        found = omop_pu.estimate_review(home / "cdm", home / "cdm_answers.csv")
        headline = found.prevalence.corrected
        assert (headline.basis, headline.release) == ("review", None)
        assert headline.lower < truth < headline.upper
        assert [x.levels for x in found.strata] == [x.levels for x in before.strata]
        assert found.strata[2:] == before.strata[2:]
    assert read_manifest(home / "cdm").format_version == 3


@pytest.mark.slow
def test_a_tables_folder_takes_a_rerun_with_its_review(home):
    then = stored(home / "table", "private")
    run = omop_pu.estimate_table(
        studies.leaky_table(), "coded", home / "table", **studies.TABLE_OPTIONS
    )
    for name in studies.TABLE_OPTIONS["methods"]:
        # Another build of xgboost may break a tie between two splits the other way.
        assert run.methods[name].alpha == pytest.approx(then["methods"][name]["alpha"], abs=0.005)
    assert [x.cases for x in run.review.bands] == [x["cases"] for x in then["review"]["bands"]]
    # Release 15a5326 kept only the totals of the answers.
    assert run.basis == ("review" if home.name == "4603fc7" else "records")


@pytest.mark.slow
def test_a_studys_file_loads_and_its_folder_takes_a_rerun(home):
    folder, database = home / "cdm", home.resolve() / "cdm.sqlite"
    assert omop_pu.load_study(home / "study.toml") == read_results(folder).study
    synthetic_cdm.write_cdm(synthetic_cdm.simulate(300), f"sqlite:///{database}")
    # The stored hash is of a path on another machine, so it is made again by format 1's rule.
    identity = json.dumps(json.dumps([f"sqlite:///{database}", None, None]))
    manifest = json.loads((folder / "private/run.json").read_bytes())
    manifest["fingerprint"]["database"] = hashlib.sha256(identity.encode()).hexdigest()
    (folder / "private/run.json").write_text(json.dumps(manifest))

    done = command("run", home / "study.toml", "--db", database, "--out", folder, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["attrition"][0]["remaining"] == 300


@pytest.mark.parametrize("home", ["15a5326"], indirect=True)
def test_warnings_that_were_stored_as_words_lose_only_what_is_unsafe(home):
    results = read_results(home / "table")
    leak = messages(results)["label_leak"]
    assert "Without it the estimate is 20.34%." in leak
    assert messages(suppress(results, 0))["label_leak"] == leak
    shared = messages(suppress(results, 5))["label_leak"]
    assert shared == leak.replace(" Without it the estimate is 20.34%.", "")
    strict = suppress(results, results.leak.carriers[0] + 1)
    assert "referral" not in strict.model_dump_json()
    assert results.methods["pulscar"].citation == "Kumar and Lambert, 2024"


@pytest.mark.parametrize("home", ["15a5326"], indirect=True)
def test_a_minimum_that_the_release_raised_stays_and_a_run_stands_for_its_folder(home):
    folder = home / "table"
    (folder / "share/results.json").write_text(json.dumps({"min_cell_count": 11}))
    run = Run.model_construct(**dict(read_results(folder)), folder=folder)
    assert rebuild_report(run).min_cell_count == stored(folder, "share")["min_cell_count"] == 11
    with pytest.raises(InputError, match="no run folder"):
        rebuild_report(run.model_copy(update={"folder": None}))
