"""How long pages and API lists take with ten users at once, and how soon the Fleet page is usable in Chromium.

Each user asks once a second, as an open page does at most. `--pause 0` has them ask without a break.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import requests
from playwright.sync_api import sync_playwright

from benchmarks.generate import FABRICS, generate

USERS, ROUNDS = 10, 4
PAGES = ("", "nodes/", "nodes/npu-00001/", "chips/", "jobs/", "health/", "findings/", "fabric/", "search/?q=npu-001")
PAGES += ("plan/", "capacity/", "history/")
LISTS = ("nodes/", "chips/", "chips/?healthy=false", "jobs/", "faults/", "findings/", "capacity/", "history/")
PASSWORD = "for this run alone"
PAINTED = """() => [...document.querySelectorAll("[data-patch]")].every((patch) => patch.firstElementChild)
    && new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"""


@contextmanager
def serving(sizes: list[int], fabric: str | None, port: int) -> Iterator[str]:
    """`ringside serve`, with a cluster named for each size."""
    with TemporaryDirectory() as home:
        ringside = [sys.executable, "manage.py"]
        env = os.environ | {"RINGSIDE_HOME": home, "DJANGO_SUPERUSER_PASSWORD": PASSWORD}
        for size in sizes:
            dump = Path(home, "dump.json")
            dump.write_text(json.dumps({"kind": "List", "items": generate(size, fabric=fabric).objects()}))
            subprocess.run([*ringside, "load", str(size), dump], env=env, check=True, capture_output=True)
        admin = ["createsuperuser", "--no-input", "--username=bench", "--email=bench@example.com"]
        subprocess.run([*ringside, *admin], env=env, check=True, capture_output=True)
        address = f"http://127.0.0.1:{port}"
        with subprocess.Popen([*ringside, "serve", f"--port={port}"], env=env, stdout=subprocess.DEVNULL) as server:
            try:
                while server.poll() is None:
                    with suppress(requests.ConnectionError):
                        if requests.get(f"{address}/readyz", timeout=60).ok:
                            break
                    time.sleep(0.2)
                yield address
            finally:
                server.terminate()


def p95(url: str, cookies: dict[str, str], pause: float) -> float:
    def user(seed: int) -> list[float]:
        random, taken = Random(seed), []
        for _ in range(ROUNDS):
            time.sleep(random.uniform(0, 2 * pause))
            start = time.perf_counter()
            requests.get(url, cookies=cookies, timeout=60).raise_for_status()
            taken.append(time.perf_counter() - start)
        return taken

    for _ in range(4):  # each worker compiles the templates once
        requests.get(url, cookies=cookies, timeout=60)
    with ThreadPoolExecutor(USERS) as pool:
        return 1000 * quantiles([one for taken in pool.map(user, range(USERS)) for one in taken], n=20)[-1]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[500, 5000])
    parser.add_argument("--fabric", choices=FABRICS, default="switch")
    parser.add_argument("--pause", type=float, default=1, help="mean seconds between one user's requests")
    parser.add_argument("--port", type=int, default=8431)
    options = parser.parse_args()
    with serving(options.nodes, options.fabric, options.port) as address, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 1440, "height": 900})
        page.goto(address)
        page.fill("[name=username]", "bench")
        page.fill("[name=password]", PASSWORD)
        page.press("[name=password]", "Enter")
        page.wait_for_url("**/clusters/**")
        cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
        print(f"{'milliseconds':48}", *(f"{size:>8,}" for size in options.nodes))

        def usable(size: int) -> float:
            page.goto(f"{address}/clusters/{size}/")
            return float(page.wait_for_function(PAINTED).json_value())

        for size in options.nodes:  # the first visit starts a worker's count of what can start
            usable(size)
            page.wait_for_selector(".loading", state="detached", timeout=120_000)
        drawn = [median(usable(size) for _ in range(5)) for size in options.nodes]
        print(f"{'Fleet usable in Chromium, median of 5':48}", *(f"{taken:8.0f}" for taken in drawn))
        page.close()
        for path in [*(f"/clusters/{{}}/{one}" for one in PAGES), *(f"/api/v1/clusters/{{}}/{one}" for one in LISTS)]:
            times = [p95(address + path.format(size), cookies, options.pause) for size in options.nodes]
            print(f"{'p95 ' + path.format('N'):48}", *(f"{taken:8.0f}" for taken in times), flush=True)


if __name__ == "__main__":
    main()
