"""The manual's backup, restore and upgrade, on both databases, with the image's own command."""

import json
import re

import pytest
import requests

from tests.deploy.running import started, token_header
from tests.manual import examples, shell
from tests.servers import ROOT, program

DOCKERFILE = (ROOT / "deploy" / "Dockerfile").read_text()
SERVE = json.loads(re.search("^CMD (.*)", DOCKERFILE, re.MULTILINE)[1])
NODE = json.dumps({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}})


@pytest.mark.parametrize("engine", ["SQLite", "PostgreSQL"])
def test_a_backup_is_restored_and_then_upgraded(engine, request, tmp_path):
    program("sqlite3")
    env = {"RINGSIDE_HOME": tmp_path / "home"}
    if engine == "PostgreSQL":
        env["DATABASE_URL"] = request.getfixturevalue("database").url
    backup, restore = examples("deployment.md", engine)
    [upgrade] = examples("deployment.md", "Upgrade")

    def clusters(server):
        answer = requests.get(f"{server.url}/api/v1/clusters/", headers=token_header(token))
        return [cluster["name"] for cluster in answer.json()["results"]]

    token = shell("ringside token ci --role viewer", **env)
    shell(f"echo '{NODE}' | ringside load before -", **env)
    with started(SERVE, tmp_path, **env) as server:
        shell(backup, tmp_path, **env)
        shell(f"echo '{NODE}' | ringside load after -", **env)
        assert clusters(server) == ["after", "before"]
    shell(restore, tmp_path, **env)

    shell("ringside migrate planner zero", **env)  # as the database of an older version lacks something
    with started([*SERVE, "--only", "web"], tmp_path, **env) as server:
        assert "ringside migrate" in requests.get(f"{server.url}/readyz").text
        shell(upgrade, **env)
        assert requests.get(f"{server.url}/readyz").ok
        assert clusters(server) == ["before"]
