"""Importing this starts Django on a home of its own, so that no test can touch a developer's data.

With TEST_STACK=production it also starts PostgreSQL and Redis, and only the tests that use the database are run.
"""

import atexit
import os
from contextlib import ExitStack

import django
import pytest

from tests import servers

PRODUCTION = os.environ.get("TEST_STACK") == "production"
DATABASE_FIXTURES = {"db", "transactional_db", "live_server"}

_running = ExitStack()
atexit.register(_running.close)
for name in list(os.environ):
    if name.startswith(("RINGSIDE_", "DATABASE_URL", "REDIS_URL")):
        del os.environ[name]
os.environ["RINGSIDE_HOME"] = str(_running.enter_context(servers.scratch()))
os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings"

# Only this process's Django is given these. A Ringside that a test starts has a stack of its own.
_own = {"RINGSIDE_SIGN_IN_RATE": "1000/min"}  # every test signs in from the same address
if PRODUCTION:
    _own["DATABASE_URL"] = _running.enter_context(servers.postgres()).url
    _own["REDIS_URL"] = _running.enter_context(servers.redis()).url
with pytest.MonkeyPatch.context() as patch:
    for name, value in _own.items():
        patch.setenv(name, value)
    django.setup()


def uses_database(test):
    """Browser tests are left out: they take half of the time, and the views' own tests make the same queries."""
    fixtures = set(test.fixturenames)
    return "chromium" not in fixtures and (fixtures & DATABASE_FIXTURES or test.get_closest_marker("django_db"))


def pytest_collection_modifyitems(items):
    if PRODUCTION:
        items[:] = filter(uses_database, items)
