import pytest

from dashboard.celery import app
from dashboard.sync.store import load
from tests.planner.lab import lab_world


@pytest.fixture
def eager():
    """Tasks run as they are sent. The browser tests have a real worker."""
    app.conf.update(CELERY_TASK_ALWAYS_EAGER=True)
    yield
    app.conf.update(CELERY_TASK_ALWAYS_EAGER=False)


@pytest.fixture
def lab(db, eager):
    return load("lab", lab_world().objects())
