"""How long pages and API lists take with ten users at once, and how soon the Fleet page is usable in Chromium.

Each user asks once a second, as an open page does at most. `--pause 0` has them ask without a break.
"""

import json
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from random import Random
from statistics import median, quantiles

import requests
from playwright.sync_api import sync_playwright

import tests.environment  # noqa: F401  # starts Django, which the helpers for running Ringside need
from benchmarks.generate import FABRICS, generate
from benchmarks.visitor import create_user, sign_in
from tests import servers
from tests.cluster.ringside import Ringside

USERS, ROUNDS = 10, 4
PAGES = ("", "nodes/", "nodes/npu-00001/", "chips/", "jobs/", "health/", "findings/", "fabric/", "search/?q=npu-001")
PAGES += ("plan/", "capacity/", "history/")
LISTS = ("nodes/", "chips/", "chips/?healthy=false", "jobs/", "faults/", "findings/", "capacity/", "history/")
PAINTED = """() => [...document.querySelectorAll("[data-patch]")].every((patch) => patch.firstElementChild)
    && new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"""


@contextmanager
def serving(sizes: list[int], fabric: str | None) -> Iterator[str]:
    """`ringside serve` as it ships, with a cluster named for each size."""
    with servers.scratch() as home:
        ringside = Ringside(home)
        del ringside.env["WEB_CONCURRENCY"]
        for size in sizes:
            dump = json.dumps({"kind": "List", "items": generate(size, fabric=fabric).objects()})
            ringside.run("load", size, "-", input=dump)
        create_user(ringside)
        with ringside.server():
            yield ringside.url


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
        return (
            1000
            * quantiles([one for taken in pool.map(user, range(USERS)) for one in taken], n=20, method="inclusive")[-1]
        )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[500, 5000])
    parser.add_argument("--fabric", choices=FABRICS, default="switch")
    parser.add_argument("--pause", type=float, default=1, help="mean seconds between one user's requests")
    options = parser.parse_args()
    with serving(options.nodes, options.fabric) as address, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=servers.program("chromium")).new_page()
        page.set_viewport_size({"width": 1440, "height": 900})
        sign_in(page, address)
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
