"""The installed service, and the page that `keytune app` opens."""

import os
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

import keytune as checkout
from installing import ON_WINDOWS, PATIENCE, interrupt
from keytune_service.client import Client

MESSAGES = Path(__file__).parents[2] / "examples/messages.txt"
SMALL = {"batch": 1, "context": 16, "gate": False, "replay": 0, "targets": ["attn_v"], "threads": 1}


@contextmanager
def serving(keytune):
    with keytune.started("serve", "--port=0") as process:
        greeting = process.stdout.readline()
        assert greeting.startswith("Serving on")
        with Client(greeting.split()[-1], token()) as client:
            yield process, client
    assert process.errors == []


def token():
    return Path("home/token").read_text().strip()


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def trained(client, steps):
    session = client.create_session().id
    client.add_examples(session, MESSAGES.read_text(encoding="utf-8").splitlines())
    return session, client.train(session, checkout.Settings(steps=steps, **SMALL))


def test_a_run_outlives_a_kill_and_its_model_is_downloaded(keytune):
    steps = 20 if keytune.emulator == "qemu" else 1000
    with serving(keytune) as (process, client):
        session, run = trained(client, steps)
        eventually(lambda: any(Path("home/gguf").glob("*.checkpoint.gguf")))
        process.kill()
        process.stdout.read()
    with serving(keytune) as (process, client):
        events = list(client.follow(run))
        assert events[-1].status == "succeeded"
        assert "resuming" in [event.phase for event in events if event.type == "status"]
        assert len(client.predict(session, "see you at the")) == 3
        client.download(session, "tuned.gguf")
        assert checkout.inspect("tuned.gguf").run.steps == steps

        assert client.url in keytune.run("status")
        with keytune.started("serve", "--port=0") as second:
            assert second.wait() == 1
        assert "Another server is using" in "".join(second.errors)
        interrupt(process)
        assert process.wait(PATIENCE) == 0
    assert not Path("home/server.json").exists()


def test_a_model_that_is_being_downloaded_can_be_deleted(keytune):
    with serving(keytune) as (_, client):
        session, run = trained(client, 2)
        client.wait(run)
        url = f"{client.url}/v1/sessions/{session}"
        headers = {"Authorization": f"Bearer {token()}"}
        with httpx.Client(headers=headers, timeout=PATIENCE, trust_env=False) as owner:
            with owner.stream("GET", f"{url}/model"):
                assert owner.delete(url).status_code == 204
            eventually(lambda: not any(Path("home/gguf").iterdir()))


def test_it_serves_over_tls(keytune):
    with keytune.started("serve", "--port=0", "--lan", "--host=127.0.0.1") as process:
        assert process.stdout.readline().startswith("Serving on https://")
        assert "https://" in keytune.run("status")


@pytest.fixture
def browser(keytune):
    """The variables by which links go into a file, and not to a browser. Wine hands them to xdg-open."""
    Path("links").touch()
    if ON_WINDOWS:
        Path("browser.bat").write_text("@echo %*>> links\n")
        return {"BROWSER": str(Path("browser.bat").resolve())}
    Path("xdg-open").write_text(f'#!/bin/sh\necho "$1" >> "{Path("links").resolve()}"\n')
    Path("xdg-open").chmod(0o755)
    return {
        "PATH": f"{Path.cwd()}:{os.environ['PATH']}",
        "BROWSER": "" if keytune.emulator == "wine" else "xdg-open",
    }


def links():
    return Path("links").read_text().split()


def test_a_double_click_opens_the_page_and_a_second_opens_it_again(keytune, browser):
    with keytune.started(*keytune.double_click, **browser):
        eventually(lambda: len(links()) == 1)
        assert "already running" in keytune.run(*keytune.double_click, **browser)
        eventually(lambda: len(links()) == 2)
        sessions = set()
        for link in links():
            url, code = link.split("/#code=")
            with Client(url) as client:
                sessions.add(client.pair(code).id)
        assert len(sessions) == 1


def test_the_page_leads_from_messages_to_a_tuned_file(keytune, browser):
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    if keytune.emulator == "qemu" or not chromium:
        pytest.skip("needs chromium on PATH, and a whole run")
    playwright = pytest.importorskip("playwright.sync_api")
    with keytune.started("app", "--port=0", **browser), playwright.sync_playwright() as driver:
        eventually(links)
        page = driver.chromium.launch(executable_path=chromium, args=["--no-proxy-server"]).new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(links()[0])
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Choose files").click()
        chooser.value.set_files(MESSAGES)
        page.get_by_role("button", name="Add 250 messages").click()
        page.get_by_role("button", name="Start training").click()
        page.locator("#verdict", has_text="Compared with the original, version 1").wait_for()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download", exact=True).click()
        suggestions = checkout.predict("see you at the", model=download.value.path())
    assert "allotment" in [suggestion.word for suggestion in suggestions]
