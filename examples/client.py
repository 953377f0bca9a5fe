"""What a keyboard app does: post text, start a run, follow it live, and download the model.

usage: KEYTUNE_TOKEN=... python examples/client.py http://127.0.0.1:8737 MESSAGES.txt OUT.gguf
"""

import json
import os
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from websockets.sync.client import connect


def call(url: str, token: str, body: object = None) -> bytes:
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    request = Request(url, None if body is None else json.dumps(body).encode(), headers)
    try:
        with build_opener(ProxyHandler({})).open(request) as response:  # the text goes through no proxy
            return response.read()
    except HTTPError as problem:
        sys.exit(json.load(problem)["detail"])


def main(server: str, messages: str, output: str) -> None:
    session = json.loads(call(f"{server}/v1/sessions", os.environ["KEYTUNE_TOKEN"], {}))
    url, token = f"{server}/v1/sessions/{session['id']}", session["token"]

    examples = Path(messages).read_text(encoding="utf-8").splitlines()
    receipt = json.loads(call(f"{url}/examples", token, {"examples": examples}))
    print(f"{receipt['added']} examples stored, {sum(receipt['private'].values())} left out as private")

    call(f"{url}/train", token, {})
    headers = {"Authorization": f"Bearer {token}"}
    with connect(
        f"ws{url.removeprefix('http')}/events?after=0", additional_headers=headers, proxy=None
    ) as events:
        while (event := json.loads(events.recv()))["type"] != "done":
            if event["type"] == "step":
                print(f"{event['progress']:4.0%}  loss {event['loss']:.3f}")
    if event["status"] != "succeeded":
        sys.exit(event["error"] or event["report"]["reason"])  # a rejected run has a report instead

    Path(output).write_bytes(call(f"{url}/model", token))
    print(f"Wrote {output}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
