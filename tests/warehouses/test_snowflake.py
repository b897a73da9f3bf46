"""Snowflake's own driver and dialect, on fakesnow in this process."""

import pytest

from omop_pu import check_cdm, preset_study, run_study
from omop_pu.core.errors import InputError
from omop_pu.study.file import parse_study
from synthetic_cdm.schema import cdm_tables
from tests.cdm.formats import both_passes, results
from tests.support.postgres import free_port
from tests.support.small_cdm import cells
from tests.warehouses.statements import BY_SITE, LARGE, PLAIN, WITHOUT_COHORT, sampled_features

pytestmark = pytest.mark.server
STUDY = preset_study("ptsd", "2018-01-01", "2019-12-31")
TYPES = {"DATE": "TIMESTAMP_NTZ", "DATETIME": "TIMESTAMP_NTZ", "INTEGER": "NUMBER(38, 0)"}


@pytest.fixture(scope="module")
def snowflake(frames):
    """One copy of the CDM under unquoted names, and one under quoted lower-case ones."""
    import fakesnow
    import snowflake.connector
    from snowflake.connector import pandas_tools

    typed = cdm_tables(None, None)
    with fakesnow.patch():
        connection = snowflake.connector.connect(database="OMOP", schema="CDM")
        cursor = connection.cursor()
        cursor.execute('CREATE SCHEMA "lower"')
        for name, frame in frames.items():
            kinds = {x: str(typed[name].c[x].type) for x in frame}
            columns = ", ".join(f"{x} {TYPES.get(kind, kind)}" for x, kind in kinds.items())
            cursor.execute(f"CREATE TABLE omop.cdm.{name} ({columns})")
            quoted = ", ".join(f'"{x}" {TYPES.get(kind, kind)}' for x, kind in kinds.items())
            cursor.execute(f'CREATE TABLE omop."lower"."{name}" ({quoted})')
            if len(frame):
                pandas_tools.write_pandas(
                    connection, frame.rename(columns=str.upper), name.upper(), "OMOP", "CDM"
                )
            cursor.execute(f'INSERT INTO omop."lower"."{name}" SELECT * FROM omop.cdm.{name}')
        yield f"snowflake://user:planted@127.0.0.1:{free_port()}/elsewhere?account=emulated"


@pytest.mark.parametrize("schema", ["omop.cdm", 'OMOP."lower"'])
def test_the_cohort_and_features_are_sqlites(snowflake, simulated, schema):
    assert results(snowflake, STUDY, cdm_schema=schema) == results(simulated, STUDY)


def test_both_passes_of_a_large_study_are_sqlites(snowflake, simulated):
    assert both_passes(snowflake, STUDY, cdm_schema="OMOP.CDM") == both_passes(simulated, STUDY)


@pytest.mark.parametrize("sections", [{}, WITHOUT_COHORT | BY_SITE], ids=["plain", "followed"])
def test_the_census_and_its_sample_are_sqlites(snowflake, simulated, sections):
    plain = {"period": PLAIN["period"], "condition": {"preset": "ptsd"}}
    study = parse_study(plain | sections | LARGE)
    cohort, features = sampled_features(snowflake, study, cdm_schema="OMOP.CDM")
    expected, expected_features = sampled_features(simulated, study)
    assert len(cohort.person_ids) < cohort.weights.sum()
    assert cohort.attrition == expected.attrition
    assert cohort.weights.tolist() == expected.weights.tolist()
    assert cells(cohort, features) == cells(expected, expected_features)


def test_a_whole_study_and_its_check(snowflake, simulated, tmp_path):
    run = run_study(STUDY, snowflake, tmp_path / "run", cdm_schema="OMOP.CDM", jobs=1)
    check, expected = (
        check_cdm(snowflake, STUDY, cdm_schema="OMOP.CDM"),
        check_cdm(simulated, STUDY),
    )
    assert [each.level for each in check.findings if each.code == "self_test"] == ["ok"]
    assert run.source.engine == "Snowflake"
    assert run.population.coded == expected.population.coded > 0
    assert (check.population, check.years) == (expected.population, expected.years)


@pytest.mark.parametrize("schema", ["omop.absent", "absent.cdm"])
def test_a_wrong_schema_is_named_as_the_cause(snowflake, schema):
    with pytest.raises(InputError, match="--cdm-schema"):
        results(snowflake, STUDY, cdm_schema=schema)
    with pytest.raises(InputError, match="--vocab-schema"):
        results(snowflake, STUDY, cdm_schema="omop.cdm", vocab_schema=schema)
