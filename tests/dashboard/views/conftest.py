import pytest

from dashboard.sync.store import load
from tests.dashboard.views.site import site


@pytest.fixture
def cluster(db):
    return load("site", site().objects())
