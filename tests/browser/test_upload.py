import json

from playwright.sync_api import expect

from dashboard import tasks
from dashboard.access.roles import Role, set_role
from tests.cluster import objects


def test_an_admin_adds_a_cluster_from_a_dump(page, operator, monkeypatch, tmp_path):
    set_role(operator, Role.ADMIN)
    sent = []
    monkeypatch.setattr(tasks.load_upload, "delay", lambda *arguments: sent.append(arguments))
    dump, huge = tmp_path / "dump.json", tmp_path / "huge.json"
    dump.write_text(json.dumps(objects.server("n1", unhealthy=[3])))
    with huge.open("wb") as sparse:
        sparse.truncate(257 * 2**20)

    page.goto("/")
    page.get_by_role("link", name="Make and upload a dump").click()
    files = page.get_by_label("Dump", exact=True)
    files.set_input_files(huge)
    assert "limit of 256 MB" in files.evaluate("input => input.validationMessage")
    files.set_input_files(dump)
    page.get_by_label("Name of the cluster").fill("my lab")
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#errors")).to_contain_text("cannot name a cluster")

    page.get_by_label("Name of the cluster").fill("lab")  # and the file is still chosen
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("main")).to_contain_text("Waiting for a worker")
    tasks.load_upload(*sent[0])
    expect(page.locator("#figure-unhealthy strong")).to_have_text("1")
