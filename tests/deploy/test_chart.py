"""The chart, as far as it goes without a kubelet: a real API server takes it, and its commands run behind nginx."""

import re
import shlex
import shutil
import signal
from base64 import b64decode
from contextlib import ExitStack
from html import unescape
from types import SimpleNamespace
from urllib.parse import urljoin

import pytest
import requests
import yaml

from tests import servers
from tests.deploy.running import started, token_header
from tests.manual import examples, shell
from tests.servers import ROOT, Server, free_port, program, wait_for

PASSWORD = "a-database-password"
TLS = {"X-Forwarded-Proto": "https"}


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    with servers.kubernetes() as api:
        api.config = api.kubeconfig(tmp_path_factory.mktemp("kube") / "admin")
        api.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}})
        yield api


@pytest.fixture(scope="module")
def installed(kube, database):
    """The release that the manual's commands make. Hooks are left out, as no job would ever finish."""
    program("helm"), program("kubectl")
    _, prepare, install = examples("deployment.md", "Kubernetes")
    with servers.redis() as redis:
        urls = {"DATABASE_URL": database.url.replace("@", f":{PASSWORD}@"), "REDIS_URL": redis.url}
        shell(prepare, KUBECONFIG=kube.config, **urls)
        level = "pod-security.kubernetes.io/warn=restricted"
        shell(f"kubectl label namespace ringside {level}", KUBECONFIG=kube.config)
        shell(f"{install.strip()} --no-hooks", ROOT, KUBECONFIG=kube.config)
        yield shell(
            "helm get manifest ringside -n ringside; helm get hooks ringside -n ringside", KUBECONFIG=kube.config
        )


@pytest.mark.parametrize("values", ["", "--set localCluster=,kubeconfigSecret=others,env.WEB_CONCURRENCY=4"])
def test_it_lints_and_meets_the_restricted_level(kube, installed, values):
    shell(f"helm lint --strict deploy/chart {values}", ROOT)
    apply = "kubectl apply --dry-run=server --validate=strict --warnings-as-errors -f -"
    made = shell(f"helm template other deploy/chart -n ringside {values} | {apply}", ROOT, KUBECONFIG=kube.config)
    assert made.count("deployment.apps/") == 4
    assert ("clusterrole." in made) == (not values)


def pods_of(manifest):
    things = [thing for thing in yaml.safe_load_all(manifest) if thing and thing["kind"] in ("Deployment", "Job")]
    return {thing["metadata"]["name"].removeprefix("ringside-"): thing["spec"]["template"]["spec"] for thing in things}


def test_only_the_pods_that_read_a_cluster_have_an_account(installed):
    pods = pods_of(installed)
    assert {name for name, pod in pods.items() if pod.get("automountServiceAccountToken", True)} == {"sync", "connect"}


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    folder, port, upstream = tmp_path_factory.mktemp("proxy"), free_port(), free_port()
    subject = "-subj /CN=localhost -addext subjectAltName=DNS:localhost"
    shell(f"openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert {subject}", folder)
    (folder / "ours").write_text((ROOT / "deploy" / "nginx.conf").read_text().replace(":8000", f":{upstream}"))
    buffers = " ".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "conf").write_text(f"""daemon off; master_process off; pid pid; events {{}}
        http {{ access_log off; {buffers} server {{
          listen 127.0.0.1:{port} ssl; ssl_certificate cert; ssl_certificate_key key; include ours; }} }}""")
    command = [program("nginx"), "-p", folder, "-c", folder / "conf", "-e", "stderr"]
    with Server(command, folder / "log", (folder / "pid").exists, f"https://localhost:{port}/ringside") as server:
        server.certificate, server.upstream = str(folder / "cert"), upstream
        yield server


@pytest.fixture(scope="module")
def site(kube, installed, proxy, tmp_path_factory):
    """Each container's command, with its environment and a home of its own, under the chart's account."""
    folder, pods = tmp_path_factory.mktemp("site"), pods_of(installed)
    secret = kube.request("GET", "/api/v1/namespaces/ringside/secrets/ringside")["data"]
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": "ringside"}}
    account["metadata"]["name"] = pods["sync"]["serviceAccountName"]
    kubeconfig = kube.kubeconfig(folder / "kubeconfig", kube.token_of(account))

    def container(name):
        [spec] = pods[name]["containers"]
        env = {key: b64decode(value).decode() for key, value in secret.items()}
        env |= {
            item["name"]: item["value"].replace("$(POD_IP)", "127.0.0.1") for item in spec["env"] if "value" in item
        }
        env |= {"RINGSIDE_URL": proxy.url, "RINGSIDE_HOME": folder / name, "RINGSIDE_LOG_LEVEL": "DEBUG"}
        return spec["command"], env | {"KUBECONFIG": kubeconfig}

    for job in ("migrate", "connect"):
        command, env = container(job)
        shell(shlex.join(command), folder, **env)
    shell(
        "ringside createsuperuser --no-input --username a --email a@example.com", DJANGO_SUPERUSER_PASSWORD="pw", **env
    )
    token = shell("ringside token prometheus --role viewer", **env).strip()
    with ExitStack() as stack:
        processes = {}
        for name in ("sync", "worker", "beat", "web"):
            command, env = container(name)
            port = proxy.upstream if name == "web" else None
            processes[name] = stack.enter_context(started(command, folder, port, **env))
        yield SimpleNamespace(**processes, processes=processes, env=env, token=token, pods=pods, kubeconfig=kubeconfig)


@pytest.fixture(scope="module")
def browser(site, proxy):
    with requests.Session() as session:
        session.verify, session.trust_env = proxy.certificate, False
        form = session.get(f"{proxy.url}/")
        assert form.url == f"{proxy.url}/accounts/login/?next=/ringside/"
        fields = {"username": "a", "password": "pw", "csrfmiddlewaretoken": session.cookies["csrftoken"]}
        session.post(form.url, fields, headers={"Referer": form.url}).raise_for_status()
        wait_for(lambda: session.get(f"{proxy.url}/api/v1/clusters/local/nodes/").json()["count"] == 1)
        yield session


def test_check_deploy_is_clean(site):
    assert "no issues" in shell("ringside check --deploy --fail-level WARNING", **site.env)


def test_every_link_stays_under_the_prefix_and_works(browser, proxy):
    seen = set()
    for start in ("/", "/clusters/local/plan/", "/api/v1/docs/", "/admin/"):
        page = browser.get(proxy.url + start)
        assert page.ok
        for attribute, link in re.findall(r'([\w-]+)(?<!shortcuts)="(/[^"]*)"', page.text):
            assert f"{link}/".startswith("/ringside/"), (start, link)
            if attribute != "action" and link not in seen:
                seen.add(link)
                assert browser.get(urljoin(page.url, unescape(link))).ok, (start, link)
    assert "/ringside/static/plotly/plotly.min.js" in seen


def test_cookies_and_headers_are_those_of_tls(browser, proxy):
    assert {(cookie.secure, cookie.path) for cookie in browser.cookies} == {(True, "/ringside")}
    headers = browser.get(f"{proxy.url}/").headers
    assert "max-age=31536000" in headers["Strict-Transport-Security"]
    assert "default-src 'self'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]


def test_a_proxy_may_also_strip_the_prefix(site):
    def get(**headers):
        return requests.get(f"{site.web.url}/accounts/login/", headers=headers, allow_redirects=False)

    assert 'action="/ringside/accounts/login/"' in get(**TLS).text
    assert get().headers["Location"].startswith("https://")


def test_the_probes_answer_any_host_over_plain_http(site):
    [web] = site.pods["web"]["containers"]
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        answer = requests.get(site.web.url + web[probe]["httpGet"]["path"], headers={"Host": "pod"})
        assert (answer.status_code, answer.history) == (200, [])


def test_prometheus_scrapes_with_the_manuals_settings(site, browser, tmp_path):
    assert requests.get(f"{site.web.url}/metrics").status_code == 401
    [config] = examples("deployment.md", "Monitoring", "yaml")
    config = config.replace("ringside-web.ringside.svc:80", site.web.url.removeprefix("http://"))
    (tmp_path / "prometheus.yml").write_text(config + "global: {scrape_interval: 1s}\n")
    (tmp_path / "ringside.token").write_text(f"{site.token}\n")
    shutil.copy(ROOT / "deploy" / "alerts.yaml", tmp_path)
    address = f"127.0.0.1:{free_port()}"
    command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]

    def series():
        return requests.get(f"http://{address}/api/v1/query?query=ringside_sync_failing").json()["data"]["result"]

    with Server([*command, f"--web.listen-address={address}"], tmp_path / "log", cwd=tmp_path):
        [found] = wait_for(series, ignoring=(OSError, KeyError))
    assert (found["metric"]["cluster"], found["value"][1]) == ("local", "0")


def test_without_its_database_it_is_alive_but_not_ready(site, browser, proxy, database):
    with database.stopped():
        assert [requests.get(f"{site.web.url}/{probe}").status_code for probe in ("healthz", "readyz")] == [200, 503]
        page = browser.get(f"{proxy.url}/")
        assert (page.status_code, "Ringside could not answer" in page.text) == (500, True)
    assert requests.get(f"{site.web.url}/api/v1/clusters/", headers=token_header(site.token) | TLS).ok


def test_each_process_stops_on_sigterm_and_has_logged_no_credentials(site, browser):
    cluster_token = yaml.safe_load(site.kubeconfig.read_text())["users"][0]["user"]["token"]
    for name, process in site.processes.items():
        assert process.stop(signal.SIGTERM) == 0, name
        log = process.log.read_text()
        for secret in (PASSWORD, site.token, cluster_token, site.env["RINGSIDE_SECRET_KEY"]):
            assert secret not in log, name
