"""A reader that leaves early, and a disk that fills up."""

import os
import subprocess
import sys

import pytest

from omop_pu import write_synthetic_cdm
from tests.support.command_line import PTSD

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name == "nt", reason="Needs POSIX limits")]

COMMAND = [sys.executable, "-B", "-m", "omop_pu"]


def test_output_may_be_piped_to_head(finished_run):
    reading, writing = os.pipe()
    os.close(reading)
    for arguments in (["--help"], ["review", "plan", finished_run[0]]):
        done = subprocess.run([*COMMAND, *arguments], stdout=writing, stderr=subprocess.PIPE)
        assert (done.returncode, done.stderr) == (0, b"")
    os.close(writing)


@pytest.mark.parametrize("kilobytes", [4, 12, 20, 28])
def test_a_write_that_fails_is_explained(tmp_path, kilobytes):
    import resource

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (kilobytes * 1024, kilobytes * 1024))

    write_synthetic_cdm(db := tmp_path / "cdm.sqlite", persons=300)
    arguments = ["run", *PTSD, "--db", db, "--out", tmp_path / "out", "--fresh"]
    # A limit on the size of files fails as a full disk does, in the middle of a write.
    done = subprocess.run(
        [*COMMAND, *arguments],
        preexec_fn=limit_files,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert f"Cannot use {tmp_path / 'out'}" in done.stderr and "free space" in done.stderr
