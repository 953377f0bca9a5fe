"""Who gets in: Host and Origin, TLS, pairing and revoking. All of it on loopback."""

import hashlib
import json
import shutil
import socket
import ssl
import subprocess
from urllib.parse import parse_qs, urlsplit

import pytest
from websockets.exceptions import ConnectionClosedError, InvalidStatus

from commands import invoke
from factory import MESSAGES
from keytune_service.access import hosts
from keytune_service.client import Client, Refused, Unreachable
from live_server import PATIENCE, QUICK, Session, assert_problem, environment, on_disk, read_until, serving

LAN = ["--lan", "--host", "127.0.0.1"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("access") / "home", flags=LAN) as running:
        yield running


def owner(server, *arguments):
    return invoke(*arguments, env=environment(server.home))


def presented(server):
    certificate = ssl.get_server_certificate(("127.0.0.1", server.port))
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate)).hexdigest()


def paired(server, *flags):
    """As a phone does it, from the QR code's text alone."""
    fields = parse_qs(urlsplit(json.loads(owner(server, "pair", "--json", *flags).stdout)["uri"]).query)
    with Client(fields["url"][0], fingerprint=fields["fingerprint"][0]) as phone:
        session = phone.pair(fields["code"][0])
        with pytest.raises(Refused, match="used"):
            phone.pair(fields["code"][0])
    return Session(server, session.id, session.token)


def test_only_the_servers_own_names_and_pages_are_answered(server):
    for headers, cause in [
        ({"Host": "rebound.example"}, "Host"),
        ({"Host": "localhost@rebound.example"}, "Host"),
        ({"Origin": "https://page.example"}, "Origin"),
        ({"Origin": "https://127.0.0.1:1"}, "Origin"),
        ({"Origin": "null"}, "Origin"),
    ]:
        for path in ("/health", "/v1/sessions"):
            assert_problem(server.owner.get(path, headers=headers), 403, cause)
    assert server.owner.get("/v1/sessions", headers={"Origin": server.url}).status_code == 200
    with pytest.raises(InvalidStatus, match="403"), server.session().subscribe(origin="https://page.example"):
        pass


def test_the_machines_addresses_are_allowed_only_with_lan(monkeypatch):
    monkeypatch.setattr(hosts, "_own_addresses", lambda: ["192.168.1.7", "fd00::7"])
    lan, plain = hosts.Hosts("0.0.0.0", [], lan=True), hosts.Hosts("0.0.0.0", ["Box.Example:1"], lan=False)
    asked = "192.168.1.7:8737", "[fd00::7]:8737", "box.example", "[::1]", "192.168.1.8"
    assert [*map(lan.allow_host, asked)] == [True, True, False, True, False]
    assert [*map(plain.allow_host, asked)] == [False, False, True, True, False]
    assert lan.reachable() == ["192.168.1.7"]


def test_a_browser_gives_its_token_as_a_subprotocol(server):
    session = server.session(MESSAGES)
    with session.subscribe(
        additional_headers={}, subprotocols=["keytune", f"bearer.{session.token}"]
    ) as live:
        assert live.subprotocol == "keytune"
        assert read_until(live, session.train(**QUICK))[-1]["status"] == "succeeded"
    wrong = {"additional_headers": {}, "subprotocols": ["keytune", "bearer.wrong"]}
    with pytest.raises(InvalidStatus, match="401"), session.subscribe(**wrong):
        pass


def test_a_phone_is_paired_revoked_and_paired_again_with_its_text(server):
    phone = paired(server, "--keep-days", "30")
    assert (phone.add(MESSAGES)["added"], phone.get().json()["keep_days"]) == (len(MESSAGES), 30)
    assert_problem(phone.post("/v1/invitations"), 403)
    assert not on_disk(server, phone.token)
    unused = server.owner.post("/v1/invitations", json={"session": phone.id}).json()["code"]

    with phone.subscribe() as live:
        assert owner(server, "revoke", phone.id).returncode == 0
        with pytest.raises(ConnectionClosedError, match="revoked"):
            live.recv(PATIENCE)
    assert_problem(phone.get(), 401)
    assert_problem(server.owner.post("/v1/pair", json={"code": unused}), 403)
    assert f"{len(MESSAGES)} examples, version 0, revoked" in owner(server, "sessions").stdout

    state = paired(server, "--session", phone.id).get().json()
    assert (state["id"], state["example_count"], state["revoked"]) == (phone.id, len(MESSAGES), False)
    assert_problem(phone.get(), 401)


def test_the_code_may_be_typed_carelessly(server):
    shown = dict(line.split(maxsplit=1) for line in owner(server, "pair").stdout.splitlines() if line.strip())
    assert (shown["address"], shown["fingerprint"]) == (server.url, presented(server))
    typed = shown["code"].lower().replace("-", " ").replace("0", "o").replace("1", "l")
    assert (
        server.owner.post("/v1/pair", json={"code": typed}, headers={"Authorization": ""}).status_code == 201
    )
    assert_problem(server.owner.post("/v1/pair", json={"code": "x" * 2000}), 413)


@pytest.mark.slow
def test_the_certificate_is_kept_and_no_other_is_trusted(server, tmp_path):
    with serving(tmp_path / "home", flags=LAN) as other:
        fingerprint = presented(other)
        other.stop()
    assert "No server is running" in owner(other, "status").stderr
    with serving(tmp_path / "home", flags=LAN) as other:
        assert (presented(other), other.command("status").returncode) == (fingerprint, 0)
    with pytest.raises(Unreachable, match="another certificate"):
        Client(server.url, fingerprint=fingerprint)


def test_nothing_follows_the_tls_handshake_unasked(server):
    address = "127.0.0.1", server.port
    with server.tls.wrap_socket(socket.create_connection(address), server_hostname=address[0]) as secure:
        secure.sendall(b"GET /health HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
        assert secure.recv(5) == b"HTTP/"
        assert (secure.version(), secure.session.has_ticket) == ("TLSv1.3", False)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_certificate_of_ones_own(tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=box -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    flags = ["--certfile", certificate, "--keyfile", key]
    with serving(tmp_path / "home", flags=flags, certificate=certificate) as server:
        assert paired(server).get().status_code == 200
    refused = server.command("serve", "--port", "0", "--certfile", certificate)
    assert (refused.returncode, "its own unencrypted key" in refused.stderr) == (2, True)


def test_the_page_command_prints_a_link_whose_code_works_once(server):
    address, _, code = owner(server, "page").stdout.strip().partition("/#code=")
    answers = [server.owner.post("/v1/pair", json={"code": code}).is_success for _ in range(2)]
    assert (address, answers) == (server.url, [True, False])
