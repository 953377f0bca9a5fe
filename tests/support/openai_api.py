"""The official `openai` client, aimed at a test's own server."""

import json

import openai

from live_server import OWNER_TOKEN, PATIENCE, Session, eventually

UNJUDGED = {"steps": 2, "gate": False, "threads": 1}
ENDLESS = UNJUDGED | {"steps": 1_000_000}


def client_of(server, key=OWNER_TOKEN, *, strict=True):
    """A strict one holds every answer against the package's types."""
    return openai.OpenAI(
        base_url=f"{server.url}/openai/v1",
        api_key=key,
        max_retries=0,
        timeout=PATIENCE,
        http_client=openai.DefaultHttpxClient(trust_env=False),
        _strict_response_validation=strict,
    )


def lines_of(records):
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


def upload(client, records, name="chats.jsonl", **options):
    return client.files.create(file=(name, lines_of(records)), purpose="fine-tune", **options)


def add_base(server, path):
    return server.owner.post("/v1/models", content=path.read_bytes()).json()["id"]


def start(client, base, file, settings=UNJUDGED, **options):
    create = client.fine_tuning.jobs.create
    return create(model=base, training_file=file.id, extra_body={"settings": settings}, **options)


def ended(client, job):
    eventually(lambda: client.fine_tuning.jobs.retrieve(job.id).finished_at)
    return client.fine_tuning.jobs.retrieve(job.id)


def session_of(server, file_or_job):
    return Session(server, file_or_job.id.partition("-")[2], OWNER_TOKEN)


def run_of(server, job):
    return session_of(server, job).get("/runs").json()[0]
