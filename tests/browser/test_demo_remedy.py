"""In the demo, two clicks lead from the Fleet page to why a job waits, and a third shows the remedy working."""

import os
import re
import signal
import subprocess

import pytest
from playwright.sync_api import expect

from dashboard.demo.script import STUCK
from tests.cluster.ringside import COMMAND


@pytest.fixture
def link(tmp_path):
    settings = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([*COMMAND, "demo", "--port", "0"], env=settings, stdout=subprocess.PIPE, text=True) as demo:
        try:
            yield next(found for line in demo.stdout if (found := re.search(r"(http://127.0.0.1:\d+)\S+", line)))
        finally:
            demo.send_signal(signal.SIGINT)


def test_two_clicks_to_the_reason_and_a_third_to_the_remedy(link, open_page):
    page = open_page(link[1])
    page.goto(link[0])
    page.locator("#figure-waiting").click()
    page.wait_for_url("**/jobs/?state=waiting")
    page.get_by_role("link", name=STUCK).click()

    reason = page.locator("#why .verdict h2")
    expect(reason).to_contain_text("chips are free, but")
    assert int(re.search(r"(\d+) chips are free", reason.inner_text())[1]) >= 16  # all that it asks for
    expect(page.locator("#remarks")).to_contain_text("gang unschedulable")
    expect(page.locator("#remedies li").first).to_contain_text("kubectl cordon")

    page.get_by_role("button", name="Try it").first.click()
    expect(page.locator("h1")).to_have_text(f"It works: {STUCK} would start.")
    expect(page.locator("#interrupted")).to_contain_text("restarts →")
