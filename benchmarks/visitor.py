"""The user whose browser is timed."""

from playwright.sync_api import Page

from tests.cluster.ringside import Ringside

USERNAME, PASSWORD = "bench", "for this run alone"


def create_user(ringside: Ringside) -> None:
    ringside.env["DJANGO_SUPERUSER_PASSWORD"] = PASSWORD
    ringside.run("createsuperuser", "--no-input", "--username", USERNAME, "--email", "")


def sign_in(page: Page, address: str) -> None:
    page.goto(address)
    page.fill("[name=username]", USERNAME)
    page.fill("[name=password]", PASSWORD)
    page.press("[name=password]", "Enter")
