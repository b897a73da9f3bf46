"""Packs and shares hold no local path, and those that others send have limits."""

import json
import zipfile

import pytest

from omop_pu import InputError, compare, load_study, pack_study
from omop_pu.core.stored import read_stored
from omop_pu.results.models import Results
from omop_pu.runs.upgrade import upgraded_results

STUDY = """
period = { start = 2018-01-01, end = 2019-12-31 }
condition = { preset = "ptsd" }
"""
DEEP = "[" * 100_000 + "]" * 100_000


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_a_pack_holds_no_path_from_outside_the_studys_folder(tmp_path):
    for folder, concept in (("alice", 1), ("bob", 2), ("study", 3)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "set.csv").write_text(f"Concept ID\n{concept}\n")
    study = tmp_path / "study/study.toml"
    study.write_text(
        f"""{STUDY}
        # Taken from {tmp_path}
        algorithms.a.concept_set = '{tmp_path / "alice/set.csv"}'
        algorithms.b.concept_set = "../bob/set.csv"
        algorithms.c.concept_set = "set.csv"
        signals.a.file = '{tmp_path / "alice/verdicts.csv"}'
        signals.b.file = 'C:\\Users\\bob\\verdicts.csv'
        signals.c.file = "own/verdicts.csv"
        """
    )
    sent = pack_study(study, tmp_path / "p.zip")
    with zipfile.ZipFile(tmp_path / "p.zip") as archive:
        text = " ".join(name + archive.read(name).decode() for name in archive.namelist())
    assert not any(word in text for word in (tmp_path.name, "alice", "bob"))
    assert sent.algorithms == load_study(study).algorithms
    sought = [x.file.path.relative_to(tmp_path).as_posix() for x in sent.signals.values()]
    assert sought == ["verdicts.csv", "2-verdicts.csv", "own/verdicts.csv"]


def test_a_pack_of_many_large_members_is_refused_unread(tmp_path):
    listing = {"version": "1", "digest": "0", "files": [f"f{k}" for k in range(200)]}
    members = {f"{k + 1}-f{k}": " " * 200_000 for k in range(200)}
    members |= {"study.toml": STUDY, "pack.json": json.dumps(listing)}
    with pytest.raises(InputError, match="30,000,000 bytes in all"):
        load_study(zipped(tmp_path / "p.zip", members))


def test_one_large_file_counts_each_time_that_it_is_named(tmp_path):
    (tmp_path / "set.json").write_text('[{"concept": {"CONCEPT_ID": 1}}]' + " " * 9_000_000)
    lines = [f'algorithms.a{k}.concept_set = "set.json"' for k in range(200)]
    (tmp_path / "study.toml").write_text(STUDY + "\n".join(lines))
    with pytest.raises(InputError, match="30,000,000 bytes in all"):
        load_study(tmp_path / "study.toml")


@pytest.mark.parametrize("as_zip", [True, False])
@pytest.mark.parametrize(
    ("strata", "message"),
    [
        (DEEP, "damaged"),
        ("[" + "{}," * 600_000 + "{}]", "500,000 values"),
        (f'["{"x" * 200_000}"]', "100,000 characters"),
    ],
    ids=["deep", "long", "text"],
)
def test_a_share_that_is_too_long_or_deep_is_refused(tmp_path, as_zip, strata, message):
    text = f'{{"format_version": 2, "strata": {strata}}}'
    (tmp_path / "results.json").write_text(text)
    share = zipped(tmp_path / "a.zip", {"results.json": text}) if as_zip else tmp_path
    with pytest.raises(InputError, match=message):
        compare([share, share])


@pytest.mark.parametrize("migrate", [None, upgraded_results])
def test_deeply_nested_stored_results_are_damaged(tmp_path, migrate):
    (tmp_path / "results.json").write_text(DEEP)
    with pytest.raises(InputError, match="damaged"):
        read_stored(Results, tmp_path / "results.json", migrate)


@pytest.mark.parametrize(
    "line", [f"name = {DEEP}", 'algorithms.a.concept_set = "deep.json"'], ids=["study", "linked"]
)
def test_a_deeply_nested_study_or_linked_file_is_refused(tmp_path, line):
    (tmp_path / "deep.json").write_text(DEEP)
    (tmp_path / "study.toml").write_text(STUDY + line)
    with pytest.raises(InputError, match="nested too deeply"):
        load_study(tmp_path / "study.toml")
