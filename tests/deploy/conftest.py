import pytest

from tests import servers


@pytest.fixture(scope="module")
def database():
    with servers.postgres() as server:
        yield server
