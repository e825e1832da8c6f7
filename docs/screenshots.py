"""Take the manual's screenshots from the demo: `make screenshots`."""

import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from dashboard.demo.script import STUCK

FOLDER = Path(__file__).parent / "images"
# Each picture's page, and what is clicked there first.
PICTURES = {
    "fleet": ("", None),
    "node": ("nodes/atlas-03/", None),
    "pending": (f"jobs/{STUCK}/", None),
    "plan": ("plan/", "text=in the same ring"),
    "fabric": ("fabric/?job=llm/pretrain-70b", None),
    "capacity": ("capacity/", None),
}


def settle(page: Page) -> None:
    page.wait_for_load_state()
    page.wait_for_selector(".loading, .chart > div:empty", state="detached")
    page.mouse.move(0, 0)


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    command = [sys.executable, "-u", "manage.py", "demo", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo, sync_playwright() as playwright:
        try:
            link = next(line.strip() for line in demo.stdout or () if "http://" in line)
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(link)
            fleet = page.url
            page.wait_for_selector("#figure-findings:not(:has-text('?'))")
            for name, (path, button) in PICTURES.items():
                page.goto(fleet + path)
                if button:
                    with page.expect_navigation():
                        page.click(button)
                settle(page)
                page.screenshot(path=FOLDER / f"{name}.png")
        finally:
            demo.terminate()


if __name__ == "__main__":
    main()
