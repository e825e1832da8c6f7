from django.db.models import F
from django.urls import reverse
from playwright.sync_api import expect

from dashboard.sync.store import load
from dashboard.utilisation.models import Prometheus
from tests import metrics


def test_who_holds_the_cards_and_who_is_idle(page):
    cluster = load("prod", metrics.world().objects())
    with metrics.prometheus() as prometheus:
        Prometheus.objects.create(cluster=cluster, address=prometheus.url)
        page.goto(reverse("jobs", args=["prod"]))
        page.get_by_role("link", name="Utilisation").click()
        page.get_by_role("link", name="15 minutes").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("2 of 7 held chips have been idle for 15 minutes")
        expect(page.locator("#queues").get_by_role("row", name="research")).to_contain_text("2 of 16")
        idle = page.locator("#idle").get_by_role("row", name="vision/idle")
        expect(idle).to_contain_text("chips 1, 2")
        idle.get_by_role("link", name="a2").click()
        expect(page.locator("#utilisation").get_by_role("row", name="93%")).to_contain_text("61 °C")

    page.reload()
    expect(page.locator("#utilisation")).to_contain_text("Prometheus cannot be reached")
    expect(page.locator("#chips")).to_contain_text("vision/idle")

    cluster.episodes.update(began=F("began") - 7200)
    page.goto(reverse("utilisation", args=["prod"]))
    expect(page.locator("#namespaces").get_by_role("row", name="vision")).to_contain_text("unknown")
    page.get_by_role("link", name="Chip-hours over time").click()
    expect(page.locator("#by-queue").get_by_role("row", name="research")).to_contain_text("4.0")
