"""An editable install finds every file, so only this notices what a wheel would lack."""

import zipfile

import pytest

from omop_pu.core.files import sql_files
from tests.conftest import REPOSITORY
from tests.support.wheel import built_wheel

ROOTS = {"omop_pu": "omop_pu", "synthetic_cdm": "synthetic_cdm", "sql": "omop_pu/sql"}


def test_no_two_queries_share_a_name():
    assert len(sql_files()) == len(list((REPOSITORY / "sql").rglob("*.sql")))


@pytest.mark.slow
def test_the_wheel_holds_every_file(tmp_path_factory):
    wheel = built_wheel(tmp_path_factory.getbasetemp())
    expected = set()
    for root, place in ROOTS.items():
        copy = wheel.parent / root
        files = (path for path in copy.rglob("*") if path.is_file())
        expected |= {f"{place}/{path.relative_to(copy).as_posix()}" for path in files}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
