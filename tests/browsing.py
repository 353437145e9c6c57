"""Chromium, and a review that is served to it as the command would."""

import os
import shutil
import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from likewise.job.prepare import read_job
from likewise.options import Options
from likewise.review.journal import journal_path
from likewise.review.server import open_server
from likewise.review.session import Session
from tests.conftest import ENCODER, read_rows

MARKUP = "<img src=x onerror=\"document.title='owned'\"><script>document.title='owned'</script>"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program and not os.environ.get("CI"):
        pytest.skip("needs Chromium, which CI installs")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    context, errors = browser.new_context(), []
    context.on("weberror", lambda error: errors.append(error.error))
    page = context.new_page()
    yield page
    assert not errors and page.title() != "owned"
    context.close()


def session_of(table, **given):
    """It writes beside the table, to `out` with the same extension."""
    options = Options(encoder=ENCODER, llm="none", **given)
    job = read_job(table, options, need_labels=False)
    return Session(job, options, journal_path(table, job), table.with_stem("out"))


@contextmanager
def reviewing(page, table, port=0, **given):
    session = session_of(table, **given)
    server, address = open_server(session, port)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        if page.url.partition("#")[0] == address.partition("#")[0]:
            with page.expect_event("load"):
                page.goto(address)
        else:
            page.goto(address)
        settled(page)
        yield session
    finally:
        server.shutdown()
        session.close()


def settled(page):
    page.evaluate(
        "async () => { while (document.body.ariaBusy !== 'false') await new Promise((go) => setTimeout(go, 2)) }"
    )


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settled(page)


def click(page, selector):
    page.click(selector)
    settled(page)


def shown(page):
    return page.inner_text("#row p")


def written(page, table):
    click(page, "#write")
    expect(page.locator("#message")).to_contain_text("Wrote")
    return read_rows(table.with_stem("out"))


def answer(page, name):
    """Type a label for the row on screen, and return the row's text. `name` may be a mapping from texts."""
    text = shown(page)
    page.keyboard.insert_text(name if isinstance(name, str) else name[text])
    press(page, "Enter")
    return text
