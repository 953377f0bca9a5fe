"""The new starter is the default, what was made on an older one stays on it, and an owner can move.

Nothing here depends on the new starter's shape or weights.
"""

import hashlib
import json
import shutil
import threading

import pytest
from playwright.sync_api import expect

import keytune
from browser import button, press, session_of, tab
from commands import QUICK as FLAGS
from commands import invoke
from factory import MESSAGES, MESSAGES_FILE, starter_under
from jobs import FEW, Job, at_step, steps_of
from keytune import FIRST_STARTER, SECOND_STARTER, STARTER
from keytune.model import starter_of_tuned
from keytune_service.cli.kept import kept_for
from keytune_service.client import Client
from keytune_service.wire import Words
from live_server import OWNER_TOKEN, QUICK, assert_problem, eventually, serving
from references import Stored

ALL = FIRST_STARTER, SECOND_STARTER, STARTER
each_starter = pytest.mark.parametrize("starter", ALL, ids=["first", "second", "new"])
WITH_HEAD = QUICK | {"preset": "classic", "targets": ["attn_v", "output"]}
GOING_ON = {name: value for name, value in WITH_HEAD.items() if name != "targets"}
HOW_TO_MOVE = "To move to the new starter"


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture(scope="module")
def made_on(tmp_path_factory):
    """For each starter, a tuned model and its adapter."""
    made = {}
    for starter in ALL:
        folder = tmp_path_factory.mktemp("made")
        model, adapter = made[starter] = folder / "tuned.gguf", folder / "lora.gguf"
        keytune.tune(FEW, model=starter, output=model, adapter=adapter, settings=WITH_HEAD)
    return made


def test_the_older_starters_are_the_released_files_and_the_new_one_suits_the_keyboard():
    assert sha256(FIRST_STARTER) == "3c3e96e25aedf68d619376b52c076a08f9ff1c8b6424163b6c0c1da77002ba9a"
    assert sha256(SECOND_STARTER) == "552eafa547e6ea44b33f42badb9a80259e514da476d519fdf7e94d5dc14ffa91"
    info = keytune.inspect()
    assert (info.bytes, info.languages, info.keyboard_problems) == (STARTER.stat().st_size, ["en"], [])
    assert "xbu_char_autocorrect_v1" in info.features
    assert info.bytes <= 12_000_000


def test_the_starters_can_be_told_apart_by_their_tokenizers():
    first, new = (Stored(path).values["keyboardlm.ext_tokenizer_data"] for path in (FIRST_STARTER, STARTER))
    assert bytes(first) != bytes(new)


def test_a_run_that_names_no_model_takes_the_new_starter(out):
    keytune.tune(FEW, output=out, settings=QUICK)
    assert starter_under(out) == STARTER


@each_starter
def test_a_run_stays_on_the_starter_of_the_model_that_it_follows(made_on, starter, out):
    tuned, adapter = made_on[starter]
    report = keytune.tune(
        MESSAGES[:30], output=out, follows=tuned, follows_adapter=adapter, settings=WITH_HEAD
    )
    assert (starter_under(out), report.finetuning_count) == (starter, 2)


def test_the_default_starter_is_never_swapped_for_the_first_when_it_is_named(made_on, out):
    tuned, adapter = made_on[FIRST_STARTER]
    with pytest.raises(keytune.InputError, match="not from this base"):
        keytune.tune(FEW, model=STARTER, output=out, follows=tuned, settings=WITH_HEAD)
    with pytest.raises(keytune.InputError, match="does not fit"):
        keytune.tune(FEW, model=STARTER, output=out, from_adapter=adapter, settings=GOING_ON)
    with pytest.raises(keytune.InputError, match="does not fit"):
        keytune.export_adapter(adapter, model=STARTER, output=out)
    with pytest.raises(keytune.InputError, match="different tokenizers"):
        keytune.evaluate(FEW[:2], model=tuned, against=STARTER)
    assert not out.exists()


@each_starter
@pytest.mark.parametrize("exported_as", [None, "peft", "gguf"])
def test_a_run_stays_on_the_starter_of_its_adapter(made_on, starter, exported_as, out):
    _, adapter = made_on[starter]
    if exported_as:
        adapter = keytune.export_adapter(adapter, output=out.with_name("exported"), format=exported_as)
    keytune.tune(FEW, output=out, from_adapter=adapter, settings=GOING_ON)
    assert starter_under(out) == starter


def test_the_default_starter_may_follow_the_second_but_never_takes_its_adapter(made_on, out):
    tuned, adapter = made_on[SECOND_STARTER]
    moved = out.with_name("moved.gguf")
    report = keytune.tune(
        FEW, model=STARTER, output=moved, follows=tuned, follows_adapter=adapter, settings=WITH_HEAD
    )
    assert (starter_under(moved), starter_of_tuned(moved), report.continued) == (STARTER, STARTER, False)
    with pytest.raises(keytune.InputError, match="another base"):
        keytune.tune(FEW, model=STARTER, output=out, from_adapter=adapter, settings=GOING_ON)


def test_an_adapter_that_an_older_release_exported_stays_on_the_second_starter(made_on, out):
    folder = keytune.export_adapter(made_on[SECOND_STARTER][1], output=out.with_name("exported"))
    config = json.loads((folder / "adapter_config.json").read_text())
    del config["base_model_name_or_path"]
    (folder / "adapter_config.json").write_text(json.dumps(config))
    keytune.tune(FEW, output=out, from_adapter=folder, settings=GOING_ON)
    assert starter_under(out) == SECOND_STARTER


@each_starter
def test_a_stopped_run_goes_on_with_its_starter(starter, tmp_path):
    settings = QUICK | {"steps": 6}
    Job(tmp_path, starter, settings).run(at_step(3))
    job = Job(tmp_path, None, settings)
    assert steps_of(job.run()) == [4, 5, 6]
    assert starter_under(job.output) == starter


def test_a_stopped_run_on_another_model_does_not_bring_back_the_first_starter(models, tmp_path):
    settings = QUICK | {"steps": 6}
    Job(tmp_path, models("plain"), settings).run(at_step(3))
    job = Job(tmp_path, None, settings)
    assert steps_of(job.run())[0] == 1
    assert starter_under(job.output) == STARTER


@pytest.mark.slow
@each_starter
def test_a_model_is_compared_with_its_own_starter(made_on, starter):
    tuned, _ = made_on[starter]
    loss = keytune.evaluate(FEW[:2], model=starter).loss
    assert keytune.evaluate(FEW[:2], model=tuned).figures[keytune.Metric.LOSS].before == pytest.approx(loss)


@pytest.mark.slow
def test_beside_a_model_of_the_first_starter_the_default_is_the_first_starter(made_on):
    tuned, _ = made_on[FIRST_STARTER]
    loss = keytune.evaluate(FEW[:2], model=FIRST_STARTER).loss
    assert keytune.evaluate(FEW[:2], against=tuned).loss == pytest.approx(loss)


@pytest.mark.parametrize(("model", "against"), [(STARTER, FIRST_STARTER), (FIRST_STARTER, STARTER)])
def test_neither_starter_stands_in_for_the_other_when_both_are_named(model, against):
    with pytest.raises(keytune.InputError, match="different tokenizers"):
        keytune.evaluate(FEW, model=model, against=against)


def test_the_commands_know_the_starters_by_their_ids_unless_a_file_has_that_name(
    models, tmp_path, monkeypatch
):
    def size_of(*name):
        return json.loads(invoke("inspect", *name, "--json").stdout)["bytes"]

    monkeypatch.chdir(tmp_path)
    sizes = [path.stat().st_size for path in (STARTER, STARTER, FIRST_STARTER)]
    assert [size_of(), size_of("starter-3"), size_of("starter")] == sizes
    shutil.copy(models("plain"), "starter")
    assert size_of("starter") == models("plain").stat().st_size


@pytest.mark.slow
def test_continue_stays_on_the_first_starter_and_what_it_advises_moves(out):
    tune = "tune", MESSAGES_FILE, "-o", out, *FLAGS, "--time-budget=1000", "--force"  # the gate is off
    assert invoke(*tune, "--model=starter").stderr == ""
    for more in ([], ["--forget=allotment"]):  # a new phrase starts again from the base
        result = invoke(*tune, "--continue", *more)
        assert (result.returncode, starter_under(out)) == (0, FIRST_STARTER)
        assert f"{HOW_TO_MOVE}, tune on all your messages again, without --continue" in result.stderr

    before = out.read_bytes()
    refused = invoke(*tune, "--continue", "--model=starter-3")
    assert (refused.returncode, HOW_TO_MOVE in refused.stderr, out.read_bytes()) == (2, True, before)

    for more in (["--allow=allotment"], ["--continue"]):
        assert (invoke(*tune, *more).stderr, starter_under(out)) == ("", STARTER)


def test_a_stopped_command_on_the_first_starter_can_be_left_for_the_new_one(out):
    cancel = threading.Event()
    with kept_for(out) as kept:
        job = {"output": out, "checkpoint": kept.checkpoint, "settings": QUICK | {"steps": 6}}
    with pytest.raises(keytune.Cancelled):
        keytune.tune(
            FEW, model=FIRST_STARTER, cancel=cancel, on_event=lambda e: at_step(3)(e) and cancel.set(), **job
        )
    assert job["checkpoint"].exists()
    result = invoke("tune", MESSAGES_FILE, "-o", out, *FLAGS, "--model=starter-3")
    assert (result.stderr, starter_under(out)) == ("", STARTER)


@each_starter
def test_export_finds_the_adapters_starter(made_on, starter, tmp_path):
    result = invoke("export", made_on[starter][1], "-o", tmp_path / "peft")
    assert (result.returncode, HOW_TO_MOVE in result.stderr) == (0, starter != STARTER)


def test_the_service_lists_them_all_and_deletes_none(server):
    listed = {model["id"]: model["sha256"] for model in server.owner.get("/v1/models").json()}
    assert listed == dict(zip(("starter", "starter-2", "starter-3"), map(sha256, ALL), strict=True))
    for model in listed:
        assert_problem(server.owner.delete(f"/v1/models/{model}"), 409, "cannot be deleted")


def test_a_session_that_names_no_model_gets_the_new_starter(server, out):
    with Client(server.url, OWNER_TOKEN) as client, Client(server.url) as phone:
        sessions = [
            client.create_session(),
            *(phone.pair(client.invite(**how).code) for how in ({}, {"page": True})),
        ]
        assert [session.model for session in sessions] == ["starter-3"] * 3
        client.download(sessions[0].id, out)
    assert out.read_bytes() == STARTER.read_bytes()


@pytest.mark.parametrize("model", ["starter", "starter-2", "starter-3"])
def test_clearing_keeps_a_sessions_starter(server, model):
    assert server.session(model=model).post("/clear").json()["model"] == model


@pytest.mark.slow
def test_a_session_moves_with_all_that_it_holds_and_can_go_back(server, out):
    session = server.session(FEW, model="starter")
    session.post("/imports?name=more.txt", content="\n".join(MESSAGES[20:30])).raise_for_status()
    tuned = session.tuned(**QUICK)

    def held():
        return [session.get(path).json() for path in ("/examples", "/imports", "/words")]

    with Client(server.url, session.token) as client:
        client.put_words(session.id, Words(teach=["Marisol"], block=["damn*"], dictionary=["Oaxaca"]))
        before = held()
        moved = client.change_model(session.id, "starter-3")
        assert (moved.current_version, moved.new_examples, moved.words_pending) == (0, 30, True)
        assert (held(), session.get("/model").content) == (before, STARTER.read_bytes())
        assert client.predict(session.id, "see you")

        out.write_bytes(session.tuned(**QUICK))
        assert starter_under(out) == STARTER
        assert [(v.model, v.report.examples) for v in client.versions(session.id)] == [
            ("starter", 30),
            ("starter-3", 30),
        ]
        assert client.roll_back(session.id, 1).model == "starter"
        assert session.get("/model").content == tuned


@pytest.mark.slow
def test_the_page_starts_on_the_new_starter_and_offers_no_move(browser, server):
    with tab(browser, f"{server.url}/#code={server.owner.post('/v1/invitations').json()['code']}") as page:
        expect(page.locator("#models").get_by_role("radio").first).to_be_checked()
        expect(page.get_by_role("radio", name="The starter")).to_be_checked()
        expect(page.locator("#move-offer")).to_be_hidden()


@pytest.mark.parametrize("name", ["The first starter", "The second starter"])
def test_an_empty_session_moves_in_the_page_without_a_run(page, server, name):
    session = session_of(page, server)
    page.get_by_role("radio", name=name).check()
    button(page, "Move to the new starter").click()
    expect(page.locator("#move-offer")).to_be_hidden()
    assert (session.get().json()["model"], session.get("/runs").json()) == ("starter-3", [])


@pytest.mark.slow
def test_the_page_moves_the_messages_to_the_new_starter_and_back(page, server, out):
    session = session_of(page, server)
    session.request("PATCH", json={"model": "starter"})
    session.add(FEW)
    tuned = session.tuned(**QUICK)
    expect(page.locator("#move-offer")).to_contain_text("Version 1 stays under Versions")

    press(button(page, "Move to the new starter"))
    expect(page.get_by_role("radio", name="The starter")).to_be_checked()
    expect(page.locator("#move-offer")).to_be_hidden()
    eventually(lambda: len(session.get("/runs").json()) == 2)
    assert session.get("/model?version=1").content == tuned
    session.run(session.get("/runs").json()[0]["id"], "cancel")  # a quicker one takes its place
    out.write_bytes(session.tuned(**QUICK))
    assert (starter_under(out), session.get("/versions").json()[-1]["report"]["examples"]) == (
        STARTER,
        len(FEW),
    )
    expect(page.locator("#download-what")).to_contain_text("version 2")

    button(page, "Use Version 1").click()
    expect(page.get_by_role("radio", name="The first starter")).to_be_checked()
    assert session.get("/model").content == tuned


@pytest.mark.slow
def test_the_page_starts_no_run_that_would_delete_the_version_in_use(browser, tmp_path):
    with serving(tmp_path / "home", keep_versions=2) as server:
        code = server.owner.post("/v1/invitations", json={"model": "starter"}).json()["code"]
        with tab(browser, f"{server.url}/#code={code}") as page:
            session = session_of(page, server)
            session.add(FEW)
            for _ in range(2):
                session.tuned(**QUICK)
            button(page, "Use Version 1").click()
            expect(page.locator("#move-offer")).to_contain_text("Version 1 stays")
            button(page, "Move to the new starter").click()
            expect(page.locator("#train-advice")).to_contain_text("will take the place of version 1")
            expect(page.locator("#move")).not_to_have_attribute("aria-disabled", "true")
            assert len(session.get("/runs").json()) == 2
