import pytest

from dashboard.celery import app


@pytest.fixture
def eager():
    """Tasks run as they are sent. The browser tests have a real worker."""
    app.conf.update(CELERY_TASK_ALWAYS_EAGER=True)
    yield
    app.conf.update(CELERY_TASK_ALWAYS_EAGER=False)
