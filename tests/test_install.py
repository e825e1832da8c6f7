"""Ringside as users get it: installed in a new environment, away from the checkout."""

import json
import os
import re
import shutil
import signal
import sys
from urllib.parse import urljoin

import pytest
import requests

from dashboard.demo.simulation import Simulation
from tests.manual import examples, shell
from tests.servers import ROOT, Server, free_port, wait_for

pytestmark = pytest.mark.install


def wheel(folder):
    """Built from only the files that the image's build is given."""
    context = folder / "context"
    for name in re.findall("^!(.*)", (ROOT / "deploy" / "Dockerfile.dockerignore").read_text(), re.MULTILINE):
        (context / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, context / name)
    for compiled in context.rglob("*.mo"):
        compiled.unlink()
    shell(f"{sys.executable} -m build --outdir dist context", folder)
    return next(folder.glob("dist/*.whl"))


def last_commit(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, last_commit])
def test_it_runs_the_demo_and_plans(source, tmp_path):
    shell(f"{sys.executable} -m venv env", tmp_path)
    shell(f"env/bin/pip install -q --no-compile -c {ROOT}/constraints.txt {source(tmp_path)}", tmp_path)

    (tmp_path / "job.yaml").write_text(examples("api.md", "Plans", "yaml")[0])
    (tmp_path / "dump.json").write_text(json.dumps({"kind": "List", "items": list(Simulation().objects())}))
    [plan] = json.loads(shell("env/bin/ringside plan job.yaml --cluster dump.json --json", tmp_path))["plans"]
    assert plan["verdict"] == "placed"

    log, env = tmp_path / "log", os.environ | {"RINGSIDE_HOME": str(tmp_path / "home")}
    command = [tmp_path / "env/bin/ringside", "demo", "--port", free_port()]
    with Server(command, log, lambda: "key=" in log.read_text(), stop_with=signal.SIGINT, cwd=tmp_path, env=env):
        browser = requests.Session()
        fleet = browser.get(re.search(r"http\S+key=\S+", log.read_text())[0]).url
        wait_for(lambda: "Atlas 800" in browser.get(fleet).text)
        assets = set(re.findall(r'"(/static/[^"]+)"', browser.get(fleet).text))
        assert {"/static/ringside.css", "/static/charts.js", "/static/plotly/plotly.min.js"} <= assets
        for path in (*assets, "plan/", "capacity/", "/api/v1/docs/", "/api/v1/schema/", "/admin/"):
            assert browser.get(urljoin(fleet, path)).ok, path
        chinese = browser.get(fleet, headers={"Accept-Language": "zh-CN"}).text
        assert "This cluster is simulated" in browser.get(fleet).text
        assert "This cluster is simulated" not in chinese
    assert "Traceback" not in log.read_text()
