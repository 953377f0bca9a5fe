"""examples/kotlin against a real server. Its header says which Debian packages these tests need."""

import json
import os
import re
import shutil
import socket
import ssl
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from busy_server import busy_server
from factory import MESSAGES_FILE
from keytune import inspect
from keytune_service.access.certificate import checked_fingerprint, make_certificate
from keytune_service.client import Client
from live_server import ENDLESS, KEYTUNE, OWNER_TOKEN, PATIENCE, QUICK, environment
from manual_pages import blocks
from paths import ROOT

SOURCES = ROOT / "examples/kotlin"
JARS = [f"/usr/share/java/{name}.jar" for name in ("okhttp", "okio", "json-android")]
TYPING = """
fun main(args: Array<String>) {
    val invitation = Invitation.parse(args[0])
    val keytune = Keytune(invitation.urls, invitation.fingerprint)
    val keyboard = Keyboard(keytune, keytune.pair(invitation.code))
    fun typeOn(text: String) = text.forEach { if (it == ' ') keyboard.space() else keyboard.key("$it") }
    typeOn("see you at teh ")
    println(keyboard.text)
    keyboard.undo()
    typeOn("at teh see you to morrow")
    val offered = keyboard.bar.getJSONArray("suggestions")
    keyboard.pick((0..2).map { offered.getJSONObject(it) }.first { it.getBoolean("joins") })
    println(keyboard.text)
    keyboard.send()
    kotlin.system.exitProcess(0)
}
"""

pytestmark = pytest.mark.skipif(
    not (shutil.which("kotlinc") and shutil.which("java") and all(Path(jar).exists() for jar in JARS)),
    reason="needs kotlin, libokhttp-java and libandroid-json-org-java",
)


@pytest.fixture(scope="module")
def jar(tmp_path_factory):
    path = tmp_path_factory.mktemp("kotlin") / "example.jar"
    (loop,) = blocks("docs/service.md", "kotlin")
    (typing := path.with_name("Typing.kt")).write_text(loop.code + TYPING)
    command = ["kotlinc", SOURCES, typing, "-cp", os.pathsep.join(JARS), "-include-runtime", "-d", path]
    subprocess.run(command, check=True, timeout=5 * PATIENCE)
    return path


@pytest.fixture
def start():
    """Starts a process that ends with the test."""
    with ExitStack() as stack:

        def start(command, **options):
            process = stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
            )
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def serve(start, own_home):
    def serve(port=0, **variables):
        command = [*KEYTUNE, "serve", "--lan", "--host=127.0.0.1", f"--port={port}"]
        process = start(command, env=environment(own_home) | variables)
        greeting = process.stdout.readline()
        assert greeting.startswith("Serving on https://127.0.0.1:")
        return process, httpx.URL(greeting.split()[-1])

    return serve


@pytest.fixture
def invite(own_home):
    def invite():
        command = [*KEYTUNE, "pair", "--json"]
        return json.loads(subprocess.check_output(command, env=environment(own_home), timeout=PATIENCE))

    return invite


@pytest.fixture
def example(start, jar, out):
    def example(uri, settings=QUICK):
        java = ["java", "-cp", os.pathsep.join([str(jar), *JARS]), "KeytuneKt"]
        return start([*java, uri, MESSAGES_FILE, out, json.dumps(settings)], stderr=subprocess.PIPE)

    return example


def complaint_of(process):
    _, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 1
    return errors


def read_past(process, word):
    printed = ""
    while word not in printed:
        printed += (line := process.stdout.readline())
        assert line, process.stderr.read()
    return printed


def test_it_finds_the_address_that_answers_and_downloads_a_tuned_model(serve, invite, example, out):
    serve()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        app = example(invite()["uri"].replace("?", f"?url=https://127.0.0.1:{deaf.getsockname()[1]}&"))
        assert app.wait(PATIENCE) == 0, app.stderr.read()
    assert list(out.parent.iterdir()) == [out]
    assert inspect(out).finetuning_count == 1


@pytest.mark.slow
def test_the_manuals_keystroke_loop(serve, invite, jar):
    serve()
    command = ["java", "-cp", os.pathsep.join([str(jar), *JARS]), "TypingKt", invite()["uri"]]
    printed = subprocess.check_output(command, text=True, timeout=PATIENCE)
    assert printed.splitlines() == ["see you at the ", "see you at teh at teh see you tomorrow "]


def test_it_sees_each_event_once_though_the_server_is_killed(serve, invite, example, out):
    server, url = serve()
    invitation = invite()
    app = example(invitation["uri"], ENDLESS)
    printed = read_past(app, "step")
    server.kill()
    server.wait()
    serve(url.port)
    printed += read_past(app, "waiting")  # the run is queued again
    with Client(str(url), OWNER_TOKEN, fingerprint=invitation["fingerprint"]) as owner:
        owner.run(owner.sessions()[0].active_run, "cancel")
    printed += read_past(app, "done")
    assert "cancelled" in complaint_of(app)
    numbers = [int(number) for number in re.findall(r"#(\d+)", printed)]
    assert numbers == list(range(1, len(numbers) + 1))
    assert not any(out.parent.iterdir())


def test_a_server_with_another_certificate_is_not_told_the_code(serve, invite, example):
    _, url = serve()
    invitation = invite()
    wrong = invitation["uri"].replace(invitation["fingerprint"], "0" * 64)
    assert "another certificate" in complaint_of(example(wrong))
    with Client(str(url), fingerprint=invitation["fingerprint"]) as phone:
        phone.pair(invitation["code"])


def test_a_full_quota_is_told_from_other_refusals(serve, invite, example):
    serve(KEYTUNE_MAX_EXAMPLES="10")
    assert complaint_of(example(invite()["uri"])).startswith("No room. A session holds at most 10 examples.")


@pytest.mark.slow
@pytest.mark.parametrize(
    "headers",
    [
        {"Retry-After": "2"},
        {"Retry-After": "Wed, 24 Dec 2025 12:00:02 GMT", "Date": "Wed, 24 Dec 2025 12:00:00 GMT"},
    ],
    ids=["seconds", "date"],
)
def test_it_waits_as_long_as_it_is_told_unless_that_is_beyond_its_patience(example, tmp_path, headers):
    certificate = tmp_path / "certificate.pem"
    make_certificate(certificate, ["127.0.0.1"])
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    with busy_server((429, headers), (429, {"Retry-After": "3600"}), tls=tls) as (url, arrivals):
        app = example(f"keytune://pair?url={url}&code=1&fingerprint={checked_fingerprint(certificate, None)}")
        assert "HTTP 429" in complaint_of(app)
    first, second = arrivals
    assert second - first >= 2
