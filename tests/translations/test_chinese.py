"""Pages, plans and commands as a Chinese reader gets them."""

import re

import pytest
from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils import translation

from dashboard.sync.store import load
from tests.dashboard.views.site import every_page, site
from tests.manual import shell
from tests.planner.conftest import eager, lab  # noqa: F401
from tests.planner.lab import manifest, url, words
from tests.routes import routes

CHINESE = {"Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8"}
PLANS = "/api/v1/clusters/lab/plans/"
SHORT = "无法调度：有 19 个芯片空闲，但只有 1 个节点的 8 个芯片全部空闲，因此必须同时启动的 2 个 Pod 中只能放下 1 个。"
# Three English words in a row. Commands and manifests stand in code and pre, and are taken out first.
ENGLISH = re.compile(r"(?<![\w/-])[A-Za-z][a-z]+ [a-z]+ [a-z]+(?![\w/-])")


def prose(response):
    page = re.sub(r"<(code|pre)\b.*?</\1>", "|", response.text, flags=re.DOTALL)
    labels = re.findall(r'(?:aria-label|data-tip|placeholder|title)="([^"]*)"', page)
    return "|".join([re.sub(r"<[^>]*>", "|", page), *labels])


def without_words(value):
    if isinstance(value, dict):
        return {
            name: without_words(item) for name, item in value.items() if name not in ("message", "summary", "label")
        }
    return [without_words(item) for item in value] if isinstance(value, list) else value


@pytest.mark.usefixtures("eager")
def test_no_page_is_left_in_english(admin_client):
    load("site", site().objects())
    found = (re.sub("<(str|slug):cluster>", "site", route) for route, _name in routes())
    addresses = {*every_page(), *(one for one in found if one.startswith("/clusters/site/") and "<" not in one)}
    answers = {address: admin_client.get(address, headers=CHINESE) for address in addresses}
    pages = {address: page for address, page in answers.items() if page.status_code == 200 and "<html" in page.text}
    assert len(pages) > 20
    assert all('<html lang="zh-hans">' in page.text for page in pages.values())
    assert {address: left for address, page in pages.items() if (left := ENGLISH.findall(prose(page)))} == {}


@pytest.mark.usefixtures("lab")
def test_a_saved_plan_follows_the_browser_and_the_switch(operator_client):
    made = operator_client.post(url("plan"), {"manifest": manifest(8, pods=2)}, follow=True)
    address = made.request["PATH_INFO"]
    assert "Does not fit" in words(made)
    assert SHORT in words(operator_client.get(address, headers=CHINESE))

    switched = operator_client.post("/accounts/language/", {"language": "zh-hans", "next": address}, follow=True)
    assert SHORT in words(switched)
    assert ENGLISH.findall(prose(switched)) == []


@pytest.mark.usefixtures("lab")
def test_the_api_changes_its_words_and_keeps_its_codes(operator_client):
    made = operator_client.post(PLANS, {"manifest": manifest(8, pods=2)}, "application/json", headers=CHINESE).json()
    english = operator_client.get(f"/api/v1/plans/{made['id']}/").json()
    assert made["plans"][0]["summary"] == SHORT
    assert english["plans"][0]["summary"].startswith("Does not fit: 19 chips are free")
    assert without_words(made) == without_words(english)


@pytest.mark.usefixtures("lab")
def test_bad_input_is_explained_in_chinese(operator_client):
    page = operator_client.post(url("plan"), {"manifest": "kind: Pod\nspec:\n\tx: 1"}, headers=CHINESE, follow=True)
    assert "YAML 须用空格缩进" in words(page)


def test_figures_are_grouped_as_in_sentences():
    with translation.override("zh-hans"):
        assert intcomma(40_000) == "40,000"


def test_the_servers_commands_follow_the_locale(tmp_path):
    assert "该集群在 Ringside 中的名称" in shell("ringside load --help", LANGUAGE="zh_CN", RINGSIDE_HOME=tmp_path)
