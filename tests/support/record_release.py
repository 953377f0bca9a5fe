"""Records what `test_release.py` holds later versions to. Run it once, with the release installed:

    python tests/support/record_release.py tests/releases/COMMIT

`surface.json` is the public surface. `state.tar.xz` is what a server and `keytune tune` left on disk,
and in `answers.json`, what the server said of it.
"""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from commands import QUICK as QUICK_FLAGS
from factory import MESSAGES, made_up, quantised, random_llama
from live_server import KEYTUNE, QUICK, environment, eventually, read_until, serving
from surface import current_surface

SETTINGS = {"batch": 2, "rank": 2, "alpha": 4, "lr": 0.02}
FLAGS = [f"--{name}={value}" for name, value in SETTINGS.items()]
FORGOTTEN = "Drumnadrochit"


def record_service(folder):
    """A session with a model of its own, a forgotten phrase, two versions and a paused run."""
    with serving(folder / "home") as server:
        model = server.owner.post("/v1/models", content=(folder / "base.gguf").read_bytes()).json()
        correction = {"context": "see you", "typed": "tomorow", "committed": "tomorrow"}
        session = server.session([f"meet me in {FORGOTTEN}"], model=model["id"])
        assert session.post("/forget", json={"phrase": FORGOTTEN}).json()["deleted"] == 1
        session.add([correction, {"id": "first", "text": "morning all", "time": 1e9}, *MESSAGES[:120]])
        session.tuned(**SETTINGS, steps=6)
        session.add(MESSAGES[120:])
        session.tuned(**SETTINGS, steps=24)
        session.add(made_up(120, seed=0))
        run = session.train(**SETTINGS, steps=80)
        with session.subscribe() as socket:
            while read_until(socket, run, "step")[-1]["step"] < 40:
                pass
        eventually(lambda: session.run(run, "pause")["status"] == "paused")
        paths = "", "/versions", "/runs", f"/v1/runs/{run}", "/v1/models"
        return {
            "session": {"id": session.id, "token": session.token},
            "paused": run,
            "forgotten": FORGOTTEN,
            "got": {path: session.get(path).raise_for_status().json() for path in paths},
            "events": session.follow(run, until="step"),
        }


def record_commands(folder):
    """A `tune` that its time budget cut short, and one that was interrupted."""
    (folder / "messages.txt").write_text("\n".join(made_up(4000, seed=1)))
    options = {"cwd": folder, "env": environment(folder / "home"), "text": True}
    tune = ["tune", "messages.txt", "--model", "base.gguf", "--json", *FLAGS]

    for tenths in itertools.count(20):  # the shortest budget that gives a model on this machine
        hurried = [*tune, "-o", "tuned.gguf", f"--time-budget={tenths / 10}"]
        printed = subprocess.run([*KEYTUNE, *hurried], stdout=subprocess.PIPE, **options).stdout
        report = json.loads(printed.splitlines()[-1])["report"]
        if report["accepted"]:
            break
    assert report["learned"][0] > 100, "it had time for nearly all the messages"

    interrupted = [*tune, "-o", "interrupted.gguf", "--steps=60"]
    with subprocess.Popen([*KEYTUNE, *interrupted], stdout=subprocess.PIPE, **options) as process:
        next(line for line in process.stdout if '"eval"' in line)
        process.send_signal(signal.SIGINT)
        process.stdout.read()
    assert process.returncode == 130
    return {"tune": tune, "report": report, "interrupted": interrupted}


def record_deletion(folder):
    """Two sessions whose version has learned an import. In the second, that was then taken back."""
    with serving(folder / "home") as server:
        model = server.owner.get("/v1/models").json()[-1]["id"]
        sessions = [server.session(MESSAGES[:20], model=model) for _ in range(2)]
        for session in sessions:
            receipt = session.post("/imports", content=f"off to {FORGOTTEN}").json()
            session.tuned(**QUICK)
        session.request("DELETE", f"/imports/{receipt['id']}").raise_for_status()
        return [{"id": session.id, "token": session.token} for session in sessions]


def record_adapter(folder):
    """A `tune` with a forgotten phrase and its own adapter."""
    (folder / "few.txt").write_text("\n".join(MESSAGES[:40]))
    tune = [
        "tune",
        "few.txt",
        "--model",
        "base.gguf",
        "-o",
        "few.gguf",
        "--adapter",
        "few-lora.gguf",
        "--json",
    ]
    tune += QUICK_FLAGS
    subprocess.run(
        [*KEYTUNE, *tune, "--forget=allotment"], cwd=folder, env=environment(folder / "home"), check=True
    )
    return tune


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main(destination):
    destination.mkdir(parents=True, exist_ok=True)
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in current_surface().items())
    (destination / "surface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(os.path.realpath(scratch), "state")
        folder.mkdir()
        base = random_llama(Path(scratch, "base.gguf"), width=32, heads=2, kv_heads=2, layers=1)
        shutil.move(quantised(base, "Q4_0"), folder / "base.gguf")
        answers = {"service": record_service(folder), "commands": record_commands(folder)}
        answers |= {"deletion": record_deletion(folder), "adapter": record_adapter(folder)}
        (folder / "answers.json").write_text(json.dumps(answers))
        for name in ("home/reserve", "home.log"):  # random bytes, and nothing
            (folder / name).unlink()
        with tarfile.open(destination / "state.tar.xz", "w:xz") as archive:
            archive.add(folder, ".", filter=anonymous)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
