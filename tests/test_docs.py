"""The manual's links, and the examples of its quick start."""

import json
import re

import pytest
from django.utils.text import slugify

from dashboard.demo.simulation import Simulation
from tests.manual import examples, shell
from tests.servers import ROOT

PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])


def anchors(page):
    return {slugify(title, allow_unicode=True) for title in re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize(
    ("page", "locale", "answer"),
    [
        ("quickstart.md", "en", "Fits: its 2 pods start, on 2 nodes."),
        ("zh/quickstart.md", "zh_CN", "可调度：2 个 Pod 将在 2 个节点上启动。"),
    ],
    ids=["english", "chinese"],
)
def test_the_quick_start(page, locale, answer, tmp_path):
    (tmp_path / "dump.json").write_text(
        json.dumps({"kind": "List", "items": list(Simulation(1_800_000_000).objects())})
    )
    (tmp_path / "job.yaml").write_text(*examples(page, language="yaml"))
    said = shell("".join(examples(page)), tmp_path, RINGSIDE_HOME=tmp_path, LANGUAGE=locale)
    assert answer in said
    assert "prod" in said.splitlines()[-1]
