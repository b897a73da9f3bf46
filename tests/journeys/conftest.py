import pytest

from tests.journeys.user import User
from tests.support.wheel import installed_scripts


@pytest.fixture(scope="session")
def new_user(tmp_path_factory):
    """Makes a user who has installed the wheel, and works in an empty folder."""
    scripts = installed_scripts(tmp_path_factory.getbasetemp())
    return lambda: User(scripts, tmp_path_factory.mktemp("user"))
