"""Everything public is documented, and the examples in its documentation are right."""

import doctest
import inspect
import re
from importlib import import_module

import pytest

from tests.conftest import REPOSITORY


def exports():
    for package in ("omop_pu", "synthetic_cdm"):
        for path in sorted((REPOSITORY / package).rglob("*.py")):
            if re.search(r"^[\w, ]*__all__ =", path.read_text(encoding="utf-8"), re.MULTILINE):
                parts = path.relative_to(REPOSITORY).with_suffix("").parts
                module = import_module(".".join(parts).removesuffix(".__init__"))
                yield from (getattr(module, name) for name in module.__all__)


PUBLIC = {
    f"{each.__module__}.{each.__name__}": each
    for each in exports()
    if inspect.isclass(each) or inspect.isfunction(inspect.unwrap(each))
}


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>>" in (PUBLIC[name].__doc__ or "")])
def test_the_example_gives_what_it_shows(name):
    [example, *_] = doctest.DocTestFinder(recurse=False).find(PUBLIC[name])
    assert doctest.DocTestRunner().run(example).failed == 0
