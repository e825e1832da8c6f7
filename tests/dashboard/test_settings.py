import os
import re
import stat
import subprocess
import sys

import pytest

from tests.servers import ROOT


def start(script, home, **settings):
    command = [sys.executable, "-c", f"from dashboard.settings import *; {script}"]
    env = os.environ | {"RINGSIDE_HOME": str(home)} | settings
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def test_the_first_run_makes_a_key_and_keeps_it_private(tmp_path):
    first, again, other = (start("print(SECRET_KEY)", tmp_path / name).stdout for name in "aab")
    assert first == again != other
    assert len(first) > 50
    for path in (tmp_path / "a", *(tmp_path / "a").iterdir()):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path


def test_a_secret_may_come_from_a_file(tmp_path):
    (tmp_path / "key").write_text("$tarts-with-a-dollar\n")
    done = start("print(repr(SECRET_KEY))", tmp_path, RINGSIDE_SECRET_KEY_FILE=str(tmp_path / "key"))
    assert done.stdout == "'$tarts-with-a-dollar'\n"


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("DATABASE_URL", "mysql://a:hush@b/c", "DATABASE_URL must start with postgresql://"),
        ("REDIS_URL", "cache:6379", "REDIS_URL must start with redis://"),
        ("RINGSIDE_URL", "ops.example.com", "RINGSIDE_URL must look like https://"),
        ("RINGSIDE_PLAN_RATE", "often", "RINGSIDE_PLAN_RATE must look like 120/min"),
        ("RINGSIDE_PROXIES", "two", "RINGSIDE_PROXIES must be a whole number"),
        ("RINGSIDE_TIME_ZONE", "Beijing", "RINGSIDE_TIME_ZONE must look like Asia/Shanghai"),
        ("RINGSIDE_LOG_LEVEL", "loud", "RINGSIDE_LOG_LEVEL must be one of"),
        ("RINGSIDE_SECRET_KEY_FILE", "/absent", "RINGSIDE_SECRET_KEY_FILE cannot be read"),
        ("RINGSIDE_OIDC_ISSUER", "https://id.example.com", "Name the groups that may sign in"),
    ],
)
def test_a_malformed_setting_stops_start_up(name, value, cause, tmp_path):
    done = start("", tmp_path, **{name: value})
    assert cause in done.stderr
    assert "hush" not in done.stderr


def test_the_manual_lists_every_setting():
    read = set(re.findall(r'\("(RINGSIDE_\w+)"', (ROOT / "dashboard" / "settings.py").read_text()))
    listed = set(re.findall(r"`(RINGSIDE_\w+)`", (ROOT / "docs" / "deployment.md").read_text().split("## Settings")[1]))
    assert read ^ listed == {"RINGSIDE_HOME", "RINGSIDE_DEMO"}  # read in home.py, and set only by `ringside demo`
