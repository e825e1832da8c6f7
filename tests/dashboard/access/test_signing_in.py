import re
import uuid

import pytest
from django.contrib.auth import get_user
from django.core.cache import caches
from django.core.management import call_command
from django.test import Client

from dashboard.access.limits import Limit
from dashboard.access.links import sign_in_path
from tests.routes import routes

pytestmark = pytest.mark.django_db
OPEN = {"login", "logout", "oidc", "oidc-callback", "set_language"}


def closed_paths():
    for route, name in routes():
        if name not in OPEN and "(?P" not in route:
            yield re.sub(r"<[\w:]+>", "1", re.sub(r"<uuid:\w+>", str(uuid.UUID(int=1)), route))


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_every_route_needs_a_user(client, method):
    paths = list(closed_paths())
    assert len(paths) > 30
    for path in paths:
        answer = client.generic(method, path)
        assert answer.status_code == 401 or re.match("/(accounts|admin)/login/", answer.get("Location", "")), path


def test_the_first_run_says_how_to_make_an_admin_who_can_then_sign_in(client, monkeypatch):
    call_command("token", "ci", "--role", "admin")  # has no password, so does not count
    assert "ringside createsuperuser" in client.get("/accounts/login/").text
    monkeypatch.setenv("DJANGO_SUPERUSER_PASSWORD", "a long phrase")
    call_command("createsuperuser", "--no-input", "--username", "first", "--email", "first@example.com")
    assert "createsuperuser" not in client.get("/accounts/login/").text
    assert (
        "correct username and password" in client.post("/accounts/login/", {"username": "first", "password": "x"}).text
    )
    answer = client.post("/accounts/login/", {"username": "first", "password": "a long phrase", "next": "/admin/"})
    assert answer.url == "/admin/"
    assert client.get("/admin/").status_code == 200
    client.post("/accounts/logout/")
    assert not get_user(client).is_authenticated


def test_only_admins_reach_the_admin_site(operator_client):
    answer = operator_client.get("/admin/", follow=True)
    assert answer.status_code == 403
    assert "This needs the admin role." in answer.text


def test_a_demo_link_works_once_and_its_use_prints_the_next(settings, admin, capsys):
    settings.DEMO = True
    link, first, second = sign_in_path(admin), Client(), Client()
    assert first.get(link).url == "/"
    assert get_user(first) == admin
    assert first.get(link).url == "/"
    assert second.get(link).url == second.get(f"{link}x").url == "/accounts/login/"
    second.get(capsys.readouterr().out.split()[-1])
    assert get_user(second) == admin


def test_links_sign_nobody_in_to_a_real_server(client, admin):
    client.get(sign_in_path(admin))
    assert not get_user(client).is_authenticated


def test_a_live_page_whose_session_ends_is_left_whole(client):
    answer = client.get("/", headers={"HX-Request": "true", "HX-Current-URL": "http://testserver/x/?q=1"})
    assert answer["HX-Redirect"] == "/accounts/login/?next=/x/%3Fq%3D1"


@pytest.fixture
def two_a_minute(monkeypatch):
    monkeypatch.setattr(Limit, "THROTTLE_RATES", {"sign-in": "2/min", "plan": "2/min"})
    caches["limits"].clear()


def test_signing_in_is_limited_by_address(client, two_a_minute):
    def attempt(**where):
        return client.post("/accounts/login/", {"username": "a", "password": "b"}, **where)

    assert [attempt().status_code for _ in range(3)] == [200, 200, 429]
    refused = attempt(HTTP_X_FORWARDED_FOR="127.0.0.9")  # which counts only behind a proxy
    assert f"Try again in {refused['Retry-After']} s" in refused.text
    assert attempt(REMOTE_ADDR="127.0.0.2").status_code == 200
    assert client.get("/accounts/login/").status_code == 200


def test_planning_is_limited_by_user(operator_client, admin_client, two_a_minute):
    def attempt(client):
        return client.post("/api/v1/clusters/none/plans/", {}, "application/json").status_code

    assert [attempt(operator_client) for _ in range(3)] == [404, 404, 429]
    assert attempt(admin_client) == 404


def test_the_switch_overrides_the_browsers_language(client):
    def language():
        return client.get("/accounts/login/", headers={"Accept-Language": "zh-CN,zh;q=0.9"})["Content-Language"]

    assert language() == "zh-hans"
    assert client.post("/accounts/language/", {"language": "en", "next": "/accounts/login/"}).url == "/accounts/login/"
    assert language() == "en"


def test_a_host_that_is_not_allowed_names_the_setting(client):
    answer = client.get("/accounts/login/", headers={"Host": "ops.example.com"})
    assert (answer.status_code, "RINGSIDE_ALLOWED_HOSTS" in answer.text) == (400, True)
