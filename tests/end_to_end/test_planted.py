"""Secrets stay out of what is shared, and what users wrote stays text."""

import csv
import html
import json
import shutil

import pandas as pd
import pytest

from tests.support import planted_run as p
from tests.support.in_process import command
from tests.support.postgres import PASSWORD


@pytest.fixture
def run(postgres, tmp_path_factory):
    return p.planted_run(postgres, tmp_path_factory.getbasetemp())


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def cells(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [cell for row in csv.reader(file) for cell in row]


def test_no_secret_is_shared_and_the_password_is_nowhere(run):
    shared = files(run.folder / "share")
    assert {"report.html", "results.json", "summarised_result.csv"} <= {f.name for f in shared}
    # The ids' common start also finds one that was rounded.
    secrets = ("127.0.0.1", run.database, "planted-path", str(p.IDS[0])[:15], "cdm'", "cdm&#39;")
    for path, content in shared.items():
        assert not [secret for secret in secrets if secret.encode() in content], path
    for path, content in files(run.folder).items():
        assert PASSWORD.encode() not in content, path
    assert pd.read_csv(run.folder / "private/persons.csv").person_id.tolist() == p.IDS

    wrong = ("--db", run.url.replace(PASSWORD, PASSWORD + "x"))
    write = ("write-cohort", run.folder, "--results-schema", "absent")
    write += ("--coded-id", 1, "--probable-id", 2)
    outputs = [
        run.done,
        command("check", run.study, *run.source),
        command("check", *wrong, "--json"),
        command("count", run.study, *run.source, "--json"),
        command(*write, *run.source),
        command(*write, *wrong),
    ]
    assert [done.returncode for done in outputs] == [0, 0, 2, 0, 2, 2]
    for done in outputs:
        assert PASSWORD not in done.stdout + done.stderr
        assert str(p.IDS[0])[:15] not in done.stdout + done.stderr


def test_awkward_text_stays_text(run):
    share = run.folder / "share"
    results = json.loads((share / "results.json").read_bytes())
    assert results["name"] == p.STUDY_NAME
    assert results["population"]["coded"] == p.CODED
    matched = {row["code"]: row["persons"] for row in results["population"]["codes"]}
    assert matched[f"ICD10CM {p.CODE}"] == 10

    page = (share / "report.html").read_text(encoding="utf-8")
    for text in (p.STUDY_NAME, p.CONCEPT_NAME, p.CODE):
        assert text in html.unescape(page)
    for path, content in files(share).items():
        if path.suffix in (".html", ".svg"):
            assert b"<script" not in content and b"<B>" not in content, path

    assert f"Condition: {p.CONCEPT_NAME} (days)" in cells(share / "features.csv")
    assert f"'{p.STUDY_NAME}" in cells(share / "summarised_result.csv")


def test_a_name_prints_in_an_ascii_locale(run, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "研究")
    done = command("report", folder, "--cdm-name", "Hôpital", encoding="ascii")
    assert done.returncode == 0
    assert r"\u7814\u7a76" in done.stdout
    done = command("report", folder, "--json", encoding="latin-1")
    assert json.loads(done.stdout)["name"] == p.STUDY_NAME
    assert "Hôpital" in cells(folder / "share/summarised_result.csv")
