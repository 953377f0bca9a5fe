"""Records what a release stores, for `tests/releases/`. Give it that release's own `keytune` command:

    python tests/support/record_release.py 0.2.0 PATH/TO/bin/keytune

The archive holds what a server and the commands left on disk. `answers.json` in it is what they said.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from chats import chat_model, made_up_chats, write_lines
from factory import MESSAGES, made_up, quantised, random_llama
from keytune.files.keyboard import Keyboard, Lineage
from keytune.pretraining.blank import SIZES, write_blank
from keytune.pretraining.pieces import train_tokenizer
from keytune.pretraining.script import Script
from live_server import environment, eventually, read_until, serving
from paths import RECORDED_IN, RELEASES

SMALL = {"batch": 2, "rank": 2}
"""The other options keep the release's defaults, which a later one may change."""
QUICK = {"steps": 2, "batch": 1, "context": 16, "replay": 0, "gate": False, "targets": ["attn_v"]}
FORGOTTEN = "Drumnadrochit"
COPIES = ["see you soon", "on my way"] * 5
TUNE = ["tune", "--model=base.gguf", "--batch=2", "--rank=2"]
STOPPED = {
    "first-stage": (30, [*TUNE, "some.txt", "--steps=120"]),
    "second-stage": (108, [*TUNE, "some.txt", "--steps=120"]),
    "classic": (30, [*TUNE, "some.txt", "--steps=120", "--preset=classic", "--lr=0.01"]),
}
"""The step at which to press Ctrl-C, and the command."""
STOPPED_IN_0_1_0 = {"twice": (30, [*TUNE, "twice.txt", "--steps=120"])}
STOPPED_SINCE_0_1_1 = {
    "chat": (20, ["tune", "chats.jsonl", "--model=chat-base.gguf", "--rank=2", "--steps=120"]),
    "pretraining": (
        30,
        ["pretrain", "corpus.txt", "--model=blank.gguf", "--batch=4", "--lr=0.01", "--steps=120"],
    ),
}


def write_inputs(scratch):
    base = random_llama(scratch / "base.gguf", width=32, heads=2, kv_heads=2, layers=1)
    shutil.move(quantised(base, "Q4_0"), "base.gguf")
    Path("few.txt").write_text("\n".join(MESSAGES[:40]))
    Path("some.txt").write_text("\n".join(COPIES + made_up(600, seed=2) + COPIES))
    Path("many.txt").write_text("\n".join(made_up(4000, seed=1)))


def write_later_inputs(scratch):
    (scratch / "chat").mkdir()
    chat, *_ = chat_model(scratch / "chat", output_type="q8_0", hidden_size=32, num_hidden_layers=1)
    shutil.move(chat, "chat-base.gguf")
    write_lines(Path("chats.jsonl"), made_up_chats(200))

    lines = made_up(2000, seed=3)
    Path("corpus.txt").write_text("\n".join(lines))
    os.utime("corpus.txt", (0, 0))  # as in the archive. A stopped `pretrain` knows its text by that time
    script = Script.of(lines)
    tokenizer = train_tokenizer(lines, 600, script)
    features = script._replace(latin=False).features  # it is too small to learn autocorrect
    keyboard = Keyboard(("en",), tuple(features.split()), Lineage(0, ""), tokenizer)
    shape = replace(SIZES["tiny"], layers=1, width=32, feed_forward=64, heads=1, kv_heads=1, head_size=32)
    write_blank(Path("blank.gguf"), shape, keyboard, np.random.default_rng(0))
    os.utime("blank.gguf", (0, 0))


def record_service(keytune):
    """A session with a model of its own, a forgotten phrase, two versions and a paused run."""
    with serving(RECORDED_IN / "home", program=[keytune]) as server:
        model = server.owner.post("/v1/models", content=Path("base.gguf").read_bytes()).json()
        correction = {"context": "see you", "typed": "tomorow", "committed": "tomorrow"}
        session = server.session([f"meet me in {FORGOTTEN}"], model=model["id"])
        assert session.post("/forget", json={"phrase": FORGOTTEN}).json()["deleted"] == 1
        session.add([correction, {"id": "first", "text": "morning all", "time": 1e9}, *MESSAGES[:120]])
        session.tuned(**SMALL, steps=6)
        session.add(MESSAGES[120:])
        session.tuned(**SMALL, steps=24)
        session.add(COPIES + made_up(120, seed=0))
        run = session.train(**SMALL, steps=160, lr=0.02)  # so that its gain is beyond doubt
        with session.subscribe() as socket:
            while read_until(socket, run, "step")[-1]["step"] < 30:
                pass
        eventually(lambda: session.run(run, "pause")["status"] == "paused")
        paths = "", "/versions", "/runs", f"/v1/runs/{run}", "/v1/models"
        got = {path: session.get(path).raise_for_status().json() for path in paths}
        with session.subscribe() as socket:
            events = read_until(socket, run, "step")
            while events[-1].get("status") != "paused":
                events.append(json.loads(socket.recv()))
    credentials = {"id": session.id, "token": session.token}
    return {"session": credentials, "paused": run, "forgotten": FORGOTTEN, "got": got, "events": events}


def record_deletion(keytune):
    """Two sessions whose version has learned an import. In the second, that was then taken back."""
    with serving(RECORDED_IN / "home", program=[keytune]) as server:
        model = server.owner.get("/v1/models").json()[-1]["id"]
        sessions = [server.session(MESSAGES[:20], model=model) for _ in range(2)]
        for session in sessions:
            receipt = session.post("/imports", content=f"off to {FORGOTTEN}").json()
            session.tuned(**QUICK)
        session.request("DELETE", f"/imports/{receipt['id']}").raise_for_status()
        return [{"id": session.id, "token": session.token} for session in sessions]


def events_of(keytune, command, stop_at=None):
    events = []
    variables = environment(RECORDED_IN / "home")
    with subprocess.Popen([keytune, *command], stdout=subprocess.PIPE, env=variables) as process:
        for event in map(json.loads, process.stdout):
            events.append(event)
            if event["type"] == "step" and event["step"] == stop_at:
                process.send_signal(signal.SIGINT)
    return events


def record_stopped(keytune, name, stop_at, command):
    command = [*command, "--json", "-o", f"{name}.gguf"]
    events = events_of(keytune, command, stop_at)
    steps = [event for event in events if event["type"] == "step"]
    assert events[-1]["status"] == "cancelled", events[-1]
    assert len(steps) < min(stop_at + 8, steps[-1]["steps"]), "it heard the signal too late: record again"
    return {"command": command, "losses": [step["loss"] for step in steps]}


def record_cut_short(keytune):
    """With about the shortest time budget that leaves a mark on the loss."""
    command = [*TUNE, "many.txt", "--json", "-o", "cut-short.gguf"]
    for attempt in range(20):
        report = events_of(keytune, [*command, f"--time-budget={1.25**attempt:.1f}"])[-1]["report"]
        if report["accepted"] and report["steps"] >= 40:
            assert report["learned"][0] > 100, "it had time for nearly all the messages"
            return {"command": command, "report": report}
    raise AssertionError("no budget was long enough")


def record_adapter(keytune):
    """A `tune` with a forgotten phrase and its own adapter."""
    command = [
        *TUNE,
        "few.txt",
        "--json",
        "-o",
        "few.gguf",
        "--adapter=few-lora.gguf",
        "--steps=3",
        "--no-gate",
    ]
    command += ["--replay=0", "--targets=attn_v"]
    return {"command": command, "report": events_of(keytune, [*command, "--forget=allotment"])[-1]["report"]}


def record(version, keytune, scratch):
    write_inputs(scratch)
    answers = {"service": record_service(keytune)}
    if version == "0.1.0":
        Path("twice.txt").write_text("\n".join(made_up(200, seed=2) * 2))
        stopped = STOPPED | STOPPED_IN_0_1_0
    else:
        write_later_inputs(scratch)
        stopped = STOPPED | STOPPED_SINCE_0_1_1
        answers["deletion"] = record_deletion(keytune)
    answers["stopped"] = {name: record_stopped(keytune, name, *how) for name, how in stopped.items()}
    return answers | {"cut_short": record_cut_short(keytune), "adapter": record_adapter(keytune)}


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main(version, keytune):
    archive = RELEASES / version / "state.tar.xz"
    archive.parent.mkdir(exist_ok=True)
    RECORDED_IN.mkdir()
    os.chdir(RECORDED_IN)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            Path("answers.json").write_text(json.dumps(record(version, keytune, Path(scratch))))
        for name in ("home/reserve", "home.log"):  # random bytes, and nothing
            Path(name).unlink()
        with tarfile.open(archive, "w:xz") as packed:
            packed.add(".", filter=anonymous)
    finally:
        shutil.rmtree(RECORDED_IN)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).absolute())
