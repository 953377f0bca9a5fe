"""The service's figures, from a real server over real sockets. TEXT has 20,000 messages, one a line.

usage: python benchmarks/service.py TEXT [CHECK...]
"""

import argparse
import hashlib
import random
import re
import selectors
import socket
import statistics
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import llama_cpp
import numpy as np

from keytune import RunStatus, Settings, Suggester
from keytune.files.reader import GgufFile
from keytune_service.client import Unreachable
from keytune_service.wire import Run
from server_process import Server
from workloads import EXAMPLE_MESSAGES, spliced

WRITER = 2000  # messages
KEYSTROKES = 3000
STEPS_ONLY = {"gate": False, "replay": 0}

Lines = Iterator[str]


def timed(action, *arguments) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def follow(server: Server, run: Run, until: str = "done") -> Run:
    next(event for event in server.client.follow(run) if event.type in (until, "done"))
    return server.client.run(run.id)


def weights(server: Server, session: str) -> str:
    """Their digest, once llama.cpp has loaded the model."""
    server.client.download(session, path := server.home.with_name("download.gguf"))
    llama_cpp.Llama(str(path), n_ctx=256, verbose=False).close()
    with GgufFile(path) as file:
        tensors = [file.read(name, range(info.rows)) for name, info in file.tensors.items()]
    return hashlib.sha256(b"".join(tensors)).hexdigest()


def kills(server: Server, _: list[str]) -> Lines:
    """Judged runs follow one another while a phone posts. Each life lasts up to an unbroken run's time.

    A run that has been killed four times is left to end, since a fifth death may fail it by design.
    """
    rng, client, inbox = random.Random(0), server.client, server.session([])
    habits, settings, deaths = EXAMPLE_MESSAGES[:150], Settings(steps=12), Counter[str]()
    reference = follow(server, client.train(server.session(habits), settings))
    assert reference.status == RunStatus.SUCCEEDED
    runs = [reference]
    acknowledged, phases = [], Counter[str]()

    def post() -> None:
        with suppress(Unreachable), server.new_client(patience=0) as phone:
            while True:
                batch = [{"id": f"{rng.random()}", "text": f"see you {n}"} for n in range(5)]
                phone.add_examples(inbox, batch)
                acknowledged.extend(batch)
                time.sleep(0.02)

    for life in [rng.uniform(0, reference.report.seconds) for _ in range(100)]:
        (poster := threading.Thread(target=post)).start()
        end = time.monotonic() + life
        while (run := client.run(runs[-1].id)).phase is None or time.monotonic() < end:
            if run.phase is None:
                runs.append(client.train(server.session(habits), settings))
            time.sleep(0.02)
        server.kill()
        phases[run.phase] += 1
        deaths[run.id] += 1
        poster.join()
        server.start()
        if deaths[run.id] == 4:
            client.wait(run)

    runs = [client.wait(run) for run in runs[1:]]
    batches = (acknowledged[at : at + 10_000] for at in range(0, len(acknowledged), 10_000))
    lost = sum(client.add_examples(inbox, batch).added for batch in batches)
    same = Counter(weights(server, run.session) for run in runs)[weights(server, reference.session)]
    yield f"100 kills, each while posting and {', '.join(f'{n} {p}' for p, n in phases.most_common())}"
    yield f"{lost} of {len(acknowledged):,} acknowledged examples lost"
    yield f"runs: {dict(Counter(run.error or run.status.value for run in runs))}"
    yield f"all {len(runs)} models load in llama.cpp; {same} have the unbroken run's weights"


def latency(server: Server, text: list[str]) -> Lines:
    """Through every phase of a default run, and of a 30 s one on all the text. A post has ten messages."""
    inbox, times = server.client.create_session(), {"/health": [], "posting": []}
    with server.new_client(inbox.token) as phone, ThreadPoolExecutor(1) as pool:
        for size, settings in ((WRITER, None), (len(text), Settings(time_budget=30))):
            ending = pool.submit(follow, server, server.client.train(server.session(text[:size]), settings))
            while not ending.done():
                times["/health"].append(timed(phone.call, dict, "GET", "/health"))
                times["posting"].append(timed(phone.add_examples, inbox.id, random.sample(text, 10)))
                time.sleep(0.05)
    for name, seconds in times.items():
        median, high, most = 1000 * np.percentile(seconds, [50, 99, 100])
        yield f"{len(seconds)} of {name}: median {median:.1f} ms, 99 % under {high:.1f}, most {most:.0f}"


def suggesting(server: Server, text: list[str]) -> Lines:
    """What the route and the client add to the library's time. The last 50th of the text is typed.

    The library is timed once, with no run, so the second figure includes what a run costs the library itself.
    """
    client, learned = server.client, text[: -max(1, len(text) // 50)]
    keys = [
        (message[: word.start()], word[0][:length])
        for message in text[len(learned) :]
        for word in re.finditer(r"\S+", message)
        for length in range(min(len(word[0]), 12) + 1)
    ][:KEYSTROKES]
    session = server.session(learned)
    yield f"{len(learned):,} messages load in {timed(client.suggest, session, ''):.1f} s"
    with Suggester() as suggester:
        for message in learned:
            suggester.learn(message)
        suggester.suggest("")
        library = np.array([timed(suggester.suggest, *key) for key in keys])

    def added(when: str) -> str:
        route = np.array([timed(phone.suggest, session, *key) for key in keys])
        median, high = 1000 * np.percentile(route - library, [50, 99])
        return (
            f"{when}, over {len(keys):,} keys, the route adds: median {median:.1f} ms, 99 % under {high:.1f}"
        )

    with server.new_client() as phone:
        phone.pair(
            client.invite(session=session).code
        )  # a session's token costs more to check than the owner's
        yield added("idle")
        run = follow(server, client.train(session, Settings(steps=1_000_000, **STEPS_ONLY)), "step")
        yield added("during a run")
    assert client.run(run.id).status == RunStatus.RUNNING
    client.run(run.id, "cancel")


def subscribers(server: Server, text: list[str]) -> Lines:
    """Runs with none and with 200, in turn. They share the cores, so their frames are parsed afterwards."""
    steps, handshake = 200, "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
    handshake += f"Sec-WebSocket-Key: {'A' * 22}==\r\nAuthorization: Bearer {server.token}\r\n\r\n"

    def seconds_with(count: int) -> float:
        session = server.session(text[:WRITER])
        with ExitStack() as stack, selectors.DefaultSelector() as selector, ThreadPoolExecutor(1) as pool:
            for _ in range(count):
                sock = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
                sock.sendall(f"GET /v1/sessions/{session}/events HTTP/1.1\r\nHost: localhost\r\n".encode())
                sock.sendall(handshake.encode())
                selector.register(sock, selectors.EVENT_READ, bytearray(sock.recv(4096)))
            run = server.client.train(session, Settings(steps=steps, **STEPS_ONLY))
            ending = pool.submit(server.client.wait, run)
            while selector.get_map():
                for key, _ in selector.select():
                    key.data.extend(piece := key.fileobj.recv(1 << 16))
                    if not piece or b'"done"' in key.data[-4096:]:
                        assert key.data.count(b'"type": "step"') == steps, "a subscriber missed events"
                        selector.unregister(key.fileobj)
            return ending.result().report.seconds

    costs = [1 - seconds_with(0) / seconds_with(200) for _ in range(5)]
    yield f"200 subscribers cost {statistics.median(costs):.1%} ({min(costs):.1%} to {max(costs):.1%})"


def memory(server: Server, _: list[str]) -> Lines:
    """The same short run in one new session after another, every tenth judged. Then a minute's rest."""
    idle, verdicts = [server.mebibytes()], Counter[str]()
    for number in range(50):
        settings = Settings(steps=12) if number % 10 == 0 else Settings(steps=3, **STEPS_ONLY)
        run = follow(server, server.client.train(server.session(EXAMPLE_MESSAGES[:150]), settings))
        verdicts[run.status.value] += 1
        time.sleep(0.5)
        idle.append(server.mebibytes())
    yield f"MiB after every seventh run: {', '.join(f'{size:.0f}' for size in idle[1::7])}"
    yield f"MiB at the start {idle[0]:.0f}, peak {server.mebibytes('VmHWM'):.0f}; runs {dict(verdicts)}"
    yield f"after run 1 {idle[1]:.1f}, after run 50 {idle[-1]:.1f}: {idle[-1] / idle[1] - 1:+.1%}"
    time.sleep(10)  # for open connections to close
    cpu, wakings = server.cpu_seconds(), server.wakings()
    time.sleep(60)
    yield f"an idle minute: {server.cpu_seconds() - cpu:.2f} s of CPU, {server.wakings() - wakings} wakings"


def intake(server: Server, text: list[str]) -> Lines:
    """Posts of 1,000, and a default run up to its first step. Each message joins halves of two real ones."""
    totals = []
    for count in (20_000, 200_000):
        made = spliced(text, count)
        start, session = time.perf_counter(), server.session(made)
        posting, run = time.perf_counter() - start, server.client.train(session)
        totals.append(posting + (preparing := timed(follow, server, run, "step")))
        server.client.run(run.id, "cancel")
        peak = server.mebibytes("VmHWM")
        yield f"{count:,}: taken in {posting:.1f} s, prepared {preparing:.1f} s, peak {peak:.0f} MiB"
    yield f"ten times the examples take {totals[1] / totals[0]:.1f} times as long"


def budget(server: Server, text: list[str]) -> Lines:
    """From the request to the `done` event, on all the text."""
    for seconds, share in [(10, None), (20, None), (40, None), (40, 0.5)]:
        session, start = server.session(text), time.perf_counter()
        run = follow(server, server.client.train(session, Settings(time_budget=seconds, cpu_share=share)))
        over = (time.perf_counter() - start) / seconds - 1
        yield f"{seconds} s, share {share}: {over:+.1%}, {run.report.steps} steps. {run.report.reason}"


def share(server: Server, text: list[str]) -> Lines:
    """The server's CPU time over the wall time of a whole default run, for each thread."""
    for threads in (1, 2):
        for asked in (0.25, 0.5, 0.75, 1):
            session, cpu = server.session(text[:120]), server.cpu_seconds()
            wall = timed(
                follow, server, server.client.train(session, Settings(cpu_share=asked, threads=threads))
            )
            yield f"threads {threads}, asked {asked}: {(server.cpu_seconds() - cpu) / wall / threads:.2f}"


def stopping(server: Server, text: list[str]) -> Lines:
    """From the request to the answer that says so, at random moments of default runs."""
    rng, client, session, times = random.Random(0), server.client, server.session(text[:WRITER]), {}
    for action in ("pause", "cancel"):
        for _ in range(20):
            if (run := client.train(session)).status == RunStatus.PAUSED:
                client.run(run.id, "resume")
            time.sleep(rng.uniform(0, 4))
            if client.run(run.id).phase is None:
                session = server.session(text[:WRITER])
                continue
            times.setdefault(action, []).append(1000 * timed(client.run, run.id, action))
            assert client.run(run.id).status != RunStatus.RUNNING
        yield f"{action}: median {statistics.median(times[action]):.0f} ms, most {max(times[action]):.0f}"
    events = client.call(list[dict], "GET", f"/v1/sessions/{session}/events")
    yield f"a step: {statistics.median(e['step_ms'] for e in events if e['type'] == 'step'):.0f} ms"


def main() -> None:
    every = kills, latency, suggesting, subscribers, memory, intake, budget, share, stopping
    checks = {check.__name__: check for check in every}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("text", type=Path)
    parser.add_argument("checks", nargs="*", help=f"{', '.join(checks)}; by default all")
    arguments = parser.parse_args()
    text = [line for line in arguments.text.read_text("utf-8").splitlines() if line.strip()]
    for check in [checks[name] for name in arguments.checks or checks]:
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            stack.callback((server := Server(Path(folder) / "home")).kill)
            for line in check(server, text):
                print(f"{check.__name__}: {line}", flush=True)


if __name__ == "__main__":
    main()
