"""What deleting and forgetting a file's text does to the jobs that have read it."""

import pytest

from chats import made_up_chats, said
from live_server import eventually, files_of, on_disk
from openai_api import ENDLESS, ended, lines_of, run_of, session_of, start, upload

OTHERS = made_up_chats(8)
CHATS = [*OTHERS, {"messages": said("who is quokkaqueen", "no idea")}]


def test_a_finished_jobs_model_is_marked_and_no_copy_of_the_text_is_left(client, server, base):
    file = upload(client, CHATS)
    job = ended(client, start(client, base, file))
    session = session_of(server, job)
    assert not session.get().json()["holds_deleted"]
    client.files.delete(file.id)
    assert not on_disk(server, "quokkaqueen")
    assert session.get().json()["holds_deleted"]
    assert client.fine_tuning.jobs.retrieve(job.id) == job
    assert session.post("/forget", json={"phrase": "quokkaqueen"}).json()["versions_may_know"] == [1]
    assert session.post("/purge").json()["versions"] == [1]
    assert [model.id for model in client.models.list()] == [base]


@pytest.mark.parametrize("is_paused", [False, True])
def test_a_pending_job_loses_what_it_has_learned_of_a_deleted_file(client, server, base, is_paused):
    file = upload(client, CHATS)
    job = start(client, base, file, ENDLESS)
    session, run = session_of(server, job), run_of(server, job)["id"]
    session.follow(run, until="step")
    if is_paused:
        session.run(run, "pause")
        assert len(files_of(server)) == 2
    client.files.delete(file.id)
    if is_paused:
        assert len(files_of(server)) == 1
        client.fine_tuning.jobs.resume(job.id)
    job = ended(client, job)
    assert (job.status, "has been deleted" in job.error.message) == ("failed", True)
    eventually(lambda: len(files_of(server)) == 1)


@pytest.mark.parametrize("through", ["file", "job"])
@pytest.mark.slow
def test_forgetting_reaches_the_file_and_rebuilds_every_model_that_read_the_phrase(
    client, server, base, through
):
    file = upload(client, CHATS, "quokkaqueen.jsonl")
    first, second = (ended(client, start(client, base, file, seed=seed)) for seed in (1, 2))
    unrelated = ended(client, start(client, base, upload(client, OTHERS)))
    before = files_of(server)
    session = session_of(server, file if through == "file" else first)
    for dry_run in (True, False):
        answer = session.post("/forget", json={"phrase": "quokkaqueen"}, params={"dry_run": dry_run}).json()
        assert (answer["deleted"], answer["total"], answer["versions_deleted"]) == (1, 8, 2)
    assert not on_disk(server, "quokkaqueen")
    assert len(before - files_of(server)) == 4
    assert client.files.content(file.id).content == lines_of(OTHERS)
    assert session_of(server, file).get("/runs").json() == []
    for job in (first, second):
        runs = session_of(server, job).get("/runs").json()
        assert [run["settings"]["seed"] for run in runs] == [job.seed] * 2
        assert ended(client, job).error.code == "rejected"  # a rebuild is judged, and eight are too few
    assert [model.id for model in client.models.list()] == [base, unrelated.fine_tuned_model]


def test_a_validation_files_text_counts_too(client, server, base):
    valid = upload(client, [*made_up_chats(40)[8:], CHATS[-1]])
    job = ended(client, start(client, base, upload(client, OTHERS), validation_file=valid.id))
    newest = session_of(server, valid).get("/examples").json()["examples"][0]["number"]
    session_of(server, valid).request("DELETE", f"/examples/{newest}")
    assert not on_disk(server, "quokkaqueen")
    assert session_of(server, job).get().json()["holds_deleted"]
