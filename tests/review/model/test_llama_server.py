"""A real llama-server, with a model that is too small to read well, on a CDM in PostgreSQL."""

import os
import shutil

import pandas as pd
import pytest

from omop_pu import estimate_review, preset_study, run_study, sample_review
from omop_pu.review.model.store import all_verdicts
from tests.conftest import unavailable
from tests.support.in_process import command
from tests.support.model_server import llama_server

KEY = "planted-llama-key"
SCHEMAS = ("--cdm-schema", "cdm", "--vocab-schema", "vocab")
CHARTS = 20


@pytest.fixture(scope="module")
def llama():
    program = shutil.which("llama-server")
    model = os.environ.get("OMOP_PU_TEST_MODEL")
    if not (program and model):
        unavailable("llama-server is not installed, or OMOP_PU_TEST_MODEL names no GGUF file")
    with llama_server(program, model, KEY) as url:
        yield url


@pytest.mark.usefixtures("quick_reports")
def test_a_real_server_reads_a_cdms_charts(llama, postgres, tmp_path, monkeypatch):
    url = postgres.url(postgres.create_database())
    command("synth", "--db", url, *SCHEMAS, "--persons", 3000, "--truth", tmp_path / "truth.csv")
    study = preset_study("ptsd", "2018-01-01", "2019-12-31")
    schemas = {"cdm_schema": "cdm", "vocab_schema": "vocab"}
    folder = run_study(study, url, tmp_path / "run", methods=["elkan_noto"], **schemas).folder
    read = ["review", "read", folder, "--url", llama, "--model", "small", "--size", CHARTS]
    read += ["--budget", 200, "--requests", 2]

    assert "Give it as --db" in command(*read).stderr
    read += ["--db", url, *SCHEMAS]
    assert "OMOP_PU_MODEL_KEY" in command(*read).stderr
    monkeypatch.setenv("OMOP_PU_MODEL_KEY", KEY)
    done = command(*read)
    assert done.returncode == 0, done.stderr
    verdicts = all_verdicts(folder / "private/review").values()
    assert len(verdicts) == CHARTS and any(each.left_out for each in verdicts)
    assert all(each.said != "unread" and 200 < each.tokens < 1000 for each in verdicts)
    assert all(each.quotation for each in verdicts if each.said == "yes")

    cases = pd.read_csv(tmp_path / "truth.csv", dtype=str, index_col="person_id").case
    sheet = pd.read_csv(sample_review(folder, CHARTS), dtype=str)
    answers = cases[sheet.person_id.str.removeprefix("id:")].to_numpy()
    run = estimate_review(folder, sheet.assign(case=answers))
    assert run.review.two_phases and run.language_model.charts == CHARTS
