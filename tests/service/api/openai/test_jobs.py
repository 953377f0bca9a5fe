"""Fine-tuning jobs, through the official client, and as the ordinary routes see them."""

import math

import openai
import pytest

from chats import made_up_chats, said
from keytune.chat.recipe import CHAT, DPO
from live_server import eventually, files_of, serving
from openai_api import ENDLESS, UNJUDGED, add_base, client_of, ended, run_of, session_of, start, upload

CHATS = made_up_chats(90)
PAIRS = [
    {
        "input": {"messages": chat["messages"][:1]},
        "preferred_output": chat["messages"][1:],
        "non_preferred_output": said("", "no way")[1:],
    }
    for chat in CHATS[:8]
]


def test_a_job_is_an_ordinary_run_with_events_a_checkpoint_and_a_model(client, server, base):
    jobs = client.fine_tuning.jobs
    train, valid = upload(client, CHATS[:60]), upload(client, CHATS[60:])
    asked = {"n_epochs": 2, "batch_size": 2, "learning_rate_multiplier": 4.0}
    job = jobs.create(
        model=base,
        training_file=train.id,
        validation_file=valid.id,
        hyperparameters=asked,
        suffix="yes/no",
        seed=7,
        metadata={"team": "a"},
        extra_body={"settings": {"replay": 0}},  # a random model has no general answers to keep
    )
    assert (job.status, job.fine_tuned_model, job.finished_at, job.trained_tokens) == ("queued", *[None] * 3)
    session, run = session_of(server, job), run_of(server, job)["id"]
    streamed = session.follow(run)
    report = streamed[-1]["report"]
    used = [report["settings"][name] for name in ("epochs", "batch", "lr", "seed")]
    assert used == [2, 2, 4 * CHAT.lr, 7]
    assert report["examples"] == 60
    assert 20 <= report["held_out"] <= 30  # the validation file's: of the 60, it would hold out fewer

    job = jobs.retrieve(job.id)
    steps = [event for event in streamed if event["type"] == "step"]
    assert (job.status, job.error, job.seed, job.metadata) == ("succeeded", None, 7, {"team": "a"})
    assert (job.model, job.training_file, job.validation_file) == (base, train.id, valid.id)
    assert job.hyperparameters.to_dict() == job.method.supervised.hyperparameters.to_dict() == asked
    assert job.trained_tokens == sum(step["tokens"] for step in steps)
    assert job.fine_tuned_model == f"ft:{base}:keytune:yes/no:{session.id}"

    events = list(jobs.list_events(job.id, limit=7))
    assert len({event.id for event in events}) == len(events) == len(streamed)
    assert events[0].message == f"The job has succeeded. {report['reason']}"
    assert job.created_at <= events[-1].created_at <= events[0].created_at
    losses = [event.data["train_loss"] for event in events[::-1] if "train_loss" in event.data]
    assert losses == [step["loss"] for step in steps]
    assert any("valid_loss" in event.data for event in events)

    (checkpoint,) = jobs.checkpoints.list(job.id)
    assert (checkpoint.fine_tuned_model_checkpoint, checkpoint.step_number) == (
        job.fine_tuned_model,
        len(steps),
    )
    assert checkpoint.metrics.full_valid_loss == report["figures"]["loss"]["after"]
    assert [model.id for model in client.models.list()] == [base, job.fine_tuned_model]
    assert client.models.retrieve(job.fine_tuned_model).id == job.fine_tuned_model
    assert [version["run"] for version in session.get("/versions").json()] == [run]
    for move in (jobs.pause, jobs.resume, jobs.cancel):
        with pytest.raises(openai.BadRequestError, match="has ended"):
            move(job.id)

    with pytest.raises(openai.BadRequestError, match="cannot start from it"):
        start(client, job.fine_tuned_model, train)
    with pytest.raises(openai.PermissionDeniedError):
        client.models.delete(base)
    with pytest.raises(openai.NotFoundError):
        client.models.delete(job.fine_tuned_model.replace("yes/no", "other"))
    assert client.models.delete(job.fine_tuned_model).deleted
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve(job.fine_tuned_model)
    assert (len(files_of(server)), jobs.checkpoints.list(job.id).data) == (1, [])
    assert jobs.retrieve(job.id) == job


def test_a_rejected_run_is_a_failed_job_with_the_reason(client, server, base):
    job = ended(client, start(client, base, upload(client, CHATS[:3]), {}))
    run = run_of(server, job)
    assert (run["status"], job.status, job.fine_tuned_model) == ("rejected", "failed", None)
    assert job.error.to_dict() == {"code": "rejected", "message": run["report"]["reason"], "param": None}
    assert client.fine_tuning.jobs.list_events(job.id).data[0].level == "error"
    assert client.fine_tuning.jobs.checkpoints.list(job.id).data == []


@pytest.mark.slow
def test_a_job_is_paused_resumed_and_cancelled_and_survives_a_kill(tmp_path, chat):
    def last_step():
        return max(event.data.get("step", 0) for event in jobs.list_events(job.id).data)

    with serving(tmp_path / "home") as server, client_of(server) as client:
        jobs = client.fine_tuning.jobs
        job = start(client, add_base(server, chat[0]), upload(client, CHATS[:8]), ENDLESS)
        eventually(last_step)
        running = jobs.retrieve(job.id)
        assert (running.status, running.estimated_finish > running.created_at) == ("running", True)
        with client_of(server, strict=False) as usual:  # the specification's `paused` is not in the types
            assert usual.fine_tuning.jobs.pause(job.id).status == "paused"
        paused_at = last_step()
        assert jobs.resume(job.id).status in ("queued", "running")
        server.stop()
    with serving(tmp_path / "home") as server, client_of(server) as client:
        jobs = client.fine_tuning.jobs
        eventually(lambda: last_step() > paused_at)
        cancelled = jobs.cancel(job.id)
        assert (cancelled.status, cancelled.error, bool(cancelled.finished_at)) == ("cancelled", None, True)
        assert jobs.cancel(job.id) == cancelled
        messages = [event.message for event in jobs.list_events(job.id, limit=1000)]
        assert {"The job is paused.", "The job is resuming.", "The job was cancelled."} <= set(messages)


def test_preferences_train_with_dpo_or_only_on_the_preferred_answers(client, server, base):
    file = upload(client, PAIRS)
    method = {"type": "dpo", "dpo": {"hyperparameters": {"beta": 0.3, "learning_rate_multiplier": 2}}}
    dpo, plain = (ended(client, start(client, base, file, **each)) for each in ({"method": method}, {}))
    assert (dpo.method.dpo.hyperparameters.beta, plain.method.type) == (0.3, "supervised")
    reports = [run_of(server, job)["report"] for job in (dpo, plain)]
    assert [report["settings"].get("beta") for report in reports] == [0.3, None]
    assert reports[0]["settings"]["lr"] == 2 * DPO.lr
    assert reports[0]["first_loss"] == pytest.approx(math.log(2), abs=0.05)  # while it is its own reference
    assert reports[1]["first_loss"] > 3
    mixed = upload(client, [*PAIRS, CHATS[0]])
    with pytest.raises(openai.BadRequestError, match="validation_file: For DPO"):
        start(client, base, file, method=method, validation_file=mixed.id)


def test_jobs_come_in_pages_and_by_their_metadata(client, base):
    jobs, file = client.fine_tuning.jobs, upload(client, CHATS[:3])
    labels = [{"team": "a"}, None, {"team": "a", "try": "2"}, {"team": "b"}]
    made = [start(client, base, file, {}, metadata=each) for each in labels]
    ids = [job.id for job in made]
    assert len({job.seed for job in made}) == 4
    assert [job.id for job in jobs.list(limit=3)] == ids[::-1]
    assert [job.id for job in jobs.list(limit=1, metadata={"team": "a"})] == [ids[2], ids[0]]
    assert [job.id for job in jobs.list(extra_query={"metadata": "null"})] == [ids[1]]
    with pytest.raises(openai.BadRequestError, match="after"):
        jobs.list_events(ids[0], after=jobs.list_events(ids[1]).data[0].id)
    with pytest.raises(openai.NotFoundError, match="no such job"):
        jobs.retrieve(file.id.replace("file", "ftjob"))


def test_what_a_job_cannot_honour_is_refused_by_name(client, server, base):
    file = upload(client, CHATS[:3])
    twice = {"hyperparameters": {"n_epochs": 1}, "method": {"type": "supervised", "supervised": {}}}
    with_beta = {"type": "supervised", "supervised": {"hyperparameters": {"beta": 0.1}}}
    for param, options in [
        ("model", {"model": "gpt-4o-mini"}),
        ("model", {"model": server.owner.get("/v1/models").json()[0]["id"]}),  # a keyboard's
        ("training_file", {"training_file": "file-none"}),
        ("training_file", {"method": {"type": "dpo"}}),
        ("validation_file", {"validation_file": "file-none"}),
        ("validation_file", {"validation_file": file.id}),
        ("integrations", {"integrations": [{"type": "wandb", "wandb": {"project": "p"}}]}),
        ("method.type", {"method": {"type": "reinforcement"}}),
        ("method.dpo", {"method": {"type": "supervised", "dpo": {}}}),
        ("method.supervised.hyperparameters.beta", {"method": with_beta}),
        ("hyperparameters", twice),
        ("hyperparameters.n_epochs", {"hyperparameters": {"n_epochs": 0}}),
        ("hyperparameters.learning_rate_multiplier", {"hyperparameters": {"learning_rate_multiplier": 1e9}}),
        ("suffix", {"suffix": "x" * 65}),
        ("seed", {"seed": -1}),
        ("settings.rank", {"extra_body": {"settings": {"rank": 0}}}),
    ]:
        with pytest.raises(openai.BadRequestError) as refused:
            client.fine_tuning.jobs.create(**{"model": base, "training_file": file.id} | options)
        assert refused.value.param == param
    assert len(server.owner.get("/v1/sessions").json()) == 1
    defaults = {"integrations": [], "suffix": None, "hyperparameters": {"batch_size": "auto"}}
    assert start(client, base, file, UNJUDGED, **defaults).hyperparameters.batch_size == "auto"


@pytest.mark.slow
def test_a_full_queue_makes_no_job(tmp_path, chat):
    with serving(tmp_path / "home", max_queue=1) as server, client_of(server) as client:
        base, file = add_base(server, chat[0]), upload(client, CHATS[:3])
        first = start(client, base, file, ENDLESS | {"cpu_share": 0.05})
        eventually(lambda: client.fine_tuning.jobs.retrieve(first.id).status == "running")
        start(client, base, file)
        with pytest.raises(openai.RateLimitError) as refused:
            start(client, base, file)
        assert (refused.value.code, refused.value.response.headers["retry-after"]) == (
            "rate_limit_exceeded",
            "5",
        )
        assert len(server.owner.get("/v1/sessions").json()) == 3
