"""What a keyboard app does: post text, start a run, follow it live, and download the model.

usage: KEYTUNE_TOKEN=... python examples/client.py http://127.0.0.1:8737 MESSAGES.txt OUT.gguf
"""

import os
import sys
from pathlib import Path

from keytune import KeytuneError
from keytune_service.client import Client


def main(url: str, messages: str, output: str) -> None:
    with Client(url, os.environ["KEYTUNE_TOKEN"]) as client:
        session = client.create_session()
        client.token = session.token

        receipt = client.add_examples(session.id, Path(messages).read_text(encoding="utf-8").splitlines())
        print(f"{receipt.added} examples stored, {sum(receipt.private.values())} left out as private")

        for event in client.follow(client.train(session.id)):
            if event.type == "step":
                print(f"{event.progress:4.0%}  loss {event.loss:.3f}")
            elif event.type == "done" and event.status != "succeeded":
                sys.exit(event.report.reason if event.report else event.error)

        client.download(session.id, output)
        print(f"Wrote {output}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except KeytuneError as error:
        sys.exit(str(error))
