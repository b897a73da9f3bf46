"""Builds the wheel, and installs it where the checkout cannot stand in for a file that it lacks."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from functools import cache
from pathlib import Path

from tests.conftest import REPOSITORY

SOURCES = ("omop_pu", "synthetic_cdm", "sql")


@cache
def built_wheel(base):
    """Built from a copy, which holds no leftovers of earlier builds."""
    copy = base / "wheel"
    for root in SOURCES:
        leftovers = shutil.ignore_patterns("__pycache__", ".*")
        shutil.copytree(REPOSITORY / root, copy / root, ignore=leftovers)
    for name in ("pyproject.toml", "README.md", "LICENSE", "NOTICE"):
        shutil.copy(REPOSITORY / name, copy)
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "."]
    subprocess.run(build, cwd=copy, check=True)
    return next(copy.glob("*.whl"))


@cache
def installed_scripts(base):
    """Give the folder of the programs of an environment that holds the wheel."""
    home = base / "environment"
    venv.create(home)
    places = sysconfig.get_paths("venv", {"base": str(home), "platbase": str(home)})
    scripts = Path(places["scripts"])
    # It borrows the libraries. Python reads no .pth file among them, such as the checkout's.
    libraries = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    Path(places["purelib"], "libraries.pth").write_text("\n".join(libraries))
    pip = [sys.executable, "-m", "pip", "--python", shutil.which("python", path=scripts)]
    install = ["install", "--quiet", "--no-deps", "--ignore-installed", built_wheel(base)]
    subprocess.run([*pip, *install], check=True)
    return scripts
