from playwright.sync_api import expect

from dashboard.sync import store


def test_signing_in_leads_to_the_page_that_was_asked_for(live_server, transactional_db, operator, open_page):
    operator.set_password("a long phrase")
    operator.save()
    store.load("prod", [])
    page = open_page(live_server.url)
    page.goto("/clusters/prod/jobs/")
    page.get_by_label("Username").fill("operator")
    page.get_by_label("Password").fill("a long phrase")
    page.keyboard.press("Enter")
    expect(page).to_have_url("/clusters/prod/jobs/")


def test_the_api_page_makes_requests_under_the_content_security_policy(page):
    store.load("prod", [])
    page.goto("/api/v1/docs/")
    page.get_by_text("/api/v1/clusters/", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"name": "prod"')
