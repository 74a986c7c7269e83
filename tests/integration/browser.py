"""Real Chromium, and the few things that a user does in it again and again."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import Locator, Page, expect, sync_playwright

PATIENCE_MS = 60_000
MOST_TAB_STOPS = 80
QUIET = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
)


@contextmanager
def chromium():
    program = os.environ.get("KNOCKON_CHROMIUM") or shutil.which("chromium")
    assert program, "Install Chromium, or name its program in KNOCKON_CHROMIUM."
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


class Tab:
    """A page, with its console's `errors` and all of its `requests`."""

    def __init__(self, page: Page):
        self.page, self.errors, self.requests = page, [], []
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda said: said.type == "error" and self.errors.append(said.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.requests.append(request))

    def find(self, role, name=None) -> Locator:
        return self.page.get_by_role(role, name=name)

    def click(self, role, name):
        self.find(role, name).first.click()

    def open(self, screen):
        self.find("navigation").get_by_role("link", name=screen).click()

    def upload(self, portfolio, files):
        """Choose files, by name and content, for a new portfolio or for the open one."""
        chooser = self.page.get_by_label("Drop files here")
        expect(chooser).to_be_attached()
        if portfolio:
            for another in self.find("radio", "Another portfolio").all():
                another.check()
            self.page.get_by_label("--portfolio").fill(portfolio)
            self.page.get_by_label("--portfolio").blur()
        chooser.set_input_files(
            [{"name": name, "mimeType": "text/csv", "buffer": files[name]} for name in files]
        )

    def shows(self, text):
        """Waits for the text, and finds that no user's text has become markup on the way."""
        expect(self.find("main")).to_contain_text(text)
        assert self.page.locator("main img, main b, main script").count() == 0

    def rows(self, label):
        rows = self.find("table", label).locator("tbody tr")
        expect(rows.first).to_be_visible()
        return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(c => c.innerText))")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def tab_to(self, target: Locator):
        expect(target).to_be_visible()
        element = target.element_handle()
        for _ in range(MOST_TAB_STOPS):
            self.press("Tab")
            if element.evaluate("element => element === document.activeElement"):
                return
        raise AssertionError(f"The Tab key does not reach {target}.")

    def download(self, name):
        with self.page.expect_download() as started:
            self.click("button", name)
        return started.value
