"""The whole manual from the wheel, on a simulated CDM in PostgreSQL. Each test follows the last."""

import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest

from tests.conftest import REPOSITORY, slow_library
from tests.journeys import in_python, pages
from tests.support.manual import DOCS, blocks, commands
from tests.support.model_server import looks_for, stand_in

SCHEMAS = ["--cdm-schema", "cdm", "--vocab-schema", "vocab"]
EXPOSED = "\n[strata.groups.exposed]\nconcept_ids = [2000000200]\n"
PTSD = '[period]\nstart = 2018-01-01\nend = 2019-12-31\n[condition]\npreset = "ptsd"\n'
AFFIRMED = ("nightmares and avoidance", "since a road accident", "Flashbacks", "after an assault")
# The tests of the manual's examples: the concept, the LOINC code, the unit and a usual result.
TESTS = (
    (2000000100, "", "", 25),
    (0, "98979-8", "mL/min/1.73m2", 70),
    (0, "9318-7", "mg/g", 22),
    (0, "4548-4", "%", 5.5),
    (0, "718-7", "g/dL", 14),
)


@pytest.fixture(scope="module")
def user(new_user, postgres):
    user = new_user()
    url = postgres.url(database := postgres.create_database())
    simulation = ["--scenario", "exposure_coding", "--persons", 6000, "--truth", "truth.csv"]
    user.types("synth", "--db", url, *SCHEMAS, *simulation)
    postgres.execute(database, "CREATE SCHEMA results")
    for number, (concept, code, unit, usual) in enumerate(TESTS, 1):
        postgres.execute(
            database,
            "INSERT INTO cdm.measurement (measurement_id, person_id, measurement_concept_id, "
            "measurement_date, measurement_type_concept_id, measurement_source_value, "
            "unit_source_value, value_as_number) "
            f"SELECT -{number}000000 - 2 * person_id - turn, person_id, {concept}, "
            f"DATE '2018-09-01' + 120 * turn, 0, '{code}', '{unit}', "
            f"{usual} * (0.7 + person_id % 17 / 20.0) "
            "FROM cdm.person, generate_series(0, 1) AS turn WHERE person_id % 3 = 0",
        )
    truth = pd.read_csv(user.home / "truth.csv", dtype={"person_id": str})
    user.cases = dict(zip(truth.person_id, truth.case.astype(bool), strict=True))
    user.environment["OMOP_PU_DB"] = url
    user.placeholders["URL"] = [url, *SCHEMAS]
    return user


@pytest.fixture(scope="module")
def first_study(user):
    init, *others = commands(DOCS / "first-study.md")
    user.types(*init)
    user.writes("study.toml", user.reads("study.toml") + EXPOSED)
    for arguments in others:
        user.types(*arguments)
    return user.results("results/share")


def test_the_first_study_ends_in_a_rounded_report_and_a_review_sheet(user, first_study):
    assert (first_study["min_cell_count"], first_study["round_counts_to"]) == (11, 10)
    assert first_study["population"]["persons"] % 10 == first_study["population"]["coded"] % 10 == 0
    found = first_study["prevalence"]
    assert found["corrected"]["estimate"] > found["coded"]["estimate"]
    assert {"sex": "male"} in [each["levels"] for each in first_study["strata"]]
    assert len(user.reads("results/private/review/sheet.csv").splitlines()) == 301


@pytest.mark.parametrize("page", pages.ON_A_CDM[1:-1], ids=lambda page: page.stem)
def test_the_next_page(user, first_study, page):
    assert user.follows(page)
    assert user.results("results/share")["prevalence"]["corrected"]["basis"] == "review"


def test_the_reviewed_study_finds_the_truth_and_lends_its_charts_to_another(user, first_study):
    before = user.results("results/private")
    persons = pd.read_csv(user.home / "results/private/persons.csv", dtype={"person_id": str})
    found = before["prevalence"]["corrected"]
    assert found["lower"] < persons.person_id.map(user.cases).mean() < found["upper"]
    assert before["regressions"][0]["terms"]["exposed"]["of_codes"]["direction"] == "higher"
    assert (
        pd.read_csv(user.home / "results/private/likely_cases.csv")
        .reasons.str.contains(r"\(\d+ days?\)")
        .any()
    )

    for name in ("ptsd.toml", "depression.toml"):
        shutil.copy(REPOSITORY / "examples" / name, user.home)
    milder = user.reads("study.toml").replace("lookback_days = 0", "lookback_days = 365")
    user.writes("milder.toml", milder)
    for arguments in commands(pages.ON_A_CDM[-1]):
        if "--scheduler" not in arguments:
            user.types(*arguments)
    assert user.results("milder/private")["review"]["sampled"] == before["review"]["sampled"]
    assert pd.read_csv(user.home / "presets/overview.csv").coded.gt(0).all()


def test_a_rerun_on_a_cluster_keeps_the_estimate(user, first_study):
    before = user.results("results/private")["prevalence"]
    [rerun] = [each for each in commands(pages.ON_A_CDM[-1]) if "--scheduler" in each]
    distributed = slow_library("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **loopback) as own:
        user.placeholders["tcp://HOST:8786"] = [own.scheduler_address]
        user.types(*rerun)
    assert user.results("results/private")["prevalence"] == before


def test_signals_and_the_pages_settings_join_the_same_folder(user, first_study):
    verdicts = pd.Series(user.cases, name="case").rename_axis("person_id")
    verdicts[:3000].to_csv(user.home / "verdicts.csv")
    additions = [blocks(DOCS / name, "toml") for name in pages.WITH_STUDY_FILES[:2]]
    user.writes("study.toml", "\n".join([user.reads("study.toml"), *additions[0], *additions[1]]))
    user.types("run", "study.toml", *SCHEMAS, "--out", "results")
    # The manual's margin has been reached, so the page deals charts only for a narrower one.
    user.types("review", "status", "results", "--margin", "0.005")
    user.types("review", "serve", "results")
    accuracy = user.results("results/private")["signal_accuracy"]
    assert accuracy["read"]["ppv"]["estimate"] > 0.8 and accuracy["noted"]["ppv"]["estimate"] > 0.6


@pytest.mark.parametrize(
    "section",
    [each for name in pages.WITH_STUDY_FILES[2:] for each in blocks(DOCS / name, "toml")],
    ids=lambda section: " ".join(section.split()[:4]),
)
def test_each_other_section_of_a_study_file_runs(user, section, tmp_path):
    user.writes("long_stays.sql", *blocks(DOCS / "study-file.md", "sql"))
    user.writes("cues.toml", 'negation = ["cleared of"]')
    is_whole_study = section.startswith("[period]")
    user.writes("section.toml", section if is_whole_study else PTSD + section)
    options = ["--method", "elkan_noto", "--out", tmp_path, "--json"]
    found = json.loads(user.types("run", "section.toml", *SCHEMAS, *options))
    if section.startswith("[reference]"):
        assert 0 < found["reference"]["positive"] < found["reference"]["tested"]
    elif section.startswith("[signals"):
        assert found["signals"]["noted"]["persons"] > 0
        assert "with cues of our own" in (tmp_path / "share" / "methods.txt").read_text("utf-8")
    elif section.startswith("[analysis]"):
        assert found["study"]["analysis"]["sample_size"] == 300_000
    elif is_whole_study:
        assert found["population"]["coded"] > 0
    else:
        assert found["algorithms"] or found["study"]["features"]["sql"]


def test_the_python_page_and_every_function(user, first_study):
    url = user.environment["OMOP_PU_DB"]
    examples = "\n".join(blocks(DOCS / "python.md", "python"))
    user.runs_python(
        f"url = {url!r}\n{examples}\n"
        "assert recovery.slope > 0 and {'female', 'male'} <= set(strata.sex)\n"
        "source = {'db': url, 'cdm_schema': 'cdm', 'vocab_schema': 'vocab'}\n"
        "run = omop_pu.run_study(study, out='in_python', methods=['roc_mixture'], **source)\n"
        + in_python.AFTER_ANY_RUN
    )
    assert (user.home / "prevalence.pdf").is_file()


def test_a_language_model_reads_first_on_a_server_or_from_an_export(user, new_user, first_study):
    *with_a_server, export, give_back = commands(DOCS / "language-model.md")
    own = replace(user, home=new_user().home, placeholders=dict(user.placeholders))
    offline = replace(own, home=new_user().home)
    own.writes("study.toml", PTSD + EXPOSED)
    own.types("run", "study.toml", *SCHEMAS, "--method", "roc_mixture", "--out", "results")
    shutil.copytree(own.home / "results", offline.home / "results")

    with stand_in(looks_for(*AFFIRMED)) as server:
        own.placeholders["http://127.0.0.1:8080/v1"] = [server.url, *SCHEMAS]
        for arguments in with_a_server:
            own.types(*arguments)
    read = own.results("results/private")
    assert len(server.requests) == read["language_model"]["charts"] == 5000
    assert read["review"]["two_phases"] and read["signal_accuracy"]

    offline.types(*export, *SCHEMAS)
    lines = pd.read_json(
        offline.home / "results/private/review/profiles.jsonl", lines=True, dtype=False
    )
    says_yes = lines.messages.map(str).str.contains("|".join(AFFIRMED))
    verdicts = lines[["person_id"]].assign(case=says_yes)
    verdicts.to_json(offline.home / "verdicts.jsonl", orient="records", lines=True)
    offline.types(*give_back)
    assert offline.results("results/private")["signals"] == read["signals"]


def test_the_readme(user):
    (user.home / "study.toml").unlink(missing_ok=True)
    user.follows(REPOSITORY / "README.md")
    assert user.results("ptsd/share")["prevalence"]["corrected"]["basis"] == "review"


def test_the_other_example_study_finds_its_condition(user):
    counted = user.types("count", REPOSITORY / "examples/bipolar.toml", *SCHEMAS, "--json")
    assert json.loads(counted)["population"]["coded"] > 0
