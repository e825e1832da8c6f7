import json
import os
import re
import signal
import subprocess
import sys
from http.cookiejar import CookieJar
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from dashboard.demo import script
from tests.servers import wait_for


def test_the_demo_runs_apart_from_real_data_and_cleans_up(tmp_path):
    real, scratch = tmp_path / "real", tmp_path / "scratch"
    scratch.mkdir()
    given = {"RINGSIDE_HOME": str(real), "DATABASE_URL": f"sqlite:///{real}/db", "TMPDIR": str(scratch)}
    command = [sys.executable, "manage.py", "demo", "--port", "0"]
    with subprocess.Popen(command, env=os.environ | given, stdout=subprocess.PIPE, text=True) as demo:
        try:
            link = next(found for line in demo.stdout if (found := re.search(r"(http://127.0.0.1:\d+)\S+", line)))
            browser = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))

            def get(path):
                with browser.open(f"{link[1]}/api/v1/clusters/demo/{path}") as answer:
                    return json.load(answer)

            with browser.open(link[0]) as answer:
                page = answer.read().decode()
            assert "simulated" in page.lower()
            assert script.STUCK.partition("/")[2] in page
            assert get("nodes/")["count"] == 60
            assert get("findings/")["count"]
            first = get("")["revision"]
            wait_for(lambda: get("")["revision"] > first + 1)
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
    assert not real.exists()
    assert not list(scratch.glob("ringside-demo-*"))
