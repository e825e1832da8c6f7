"""Importing this starts Django on a home of its own, so that no test can touch a developer's data."""

import atexit
import os
import shutil
import tempfile

import django

for name in list(os.environ):
    if name.startswith(("RINGSIDE_", "DATABASE_URL", "REDIS_URL")):
        del os.environ[name]
os.environ["RINGSIDE_HOME"] = tempfile.mkdtemp(prefix="ringside-test-")
os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings"
atexit.register(shutil.rmtree, os.environ["RINGSIDE_HOME"], ignore_errors=True)
django.setup()
