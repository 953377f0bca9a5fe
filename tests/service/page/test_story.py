"""The page says only what happened, and its owner controls their words there."""

import json
import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

import keytune
from browser import button, session_of
from factory import MESSAGES
from keytune.starter import STARTERS
from live_server import ENDLESS, QUICK, on_disk

WORSE = {"before": 0.3, "after": 0.2, "low": -0.15, "high": -0.05}
LOWER = {"before": 4.0, "after": 3.5, "low": -0.6, "high": -0.4}
BETTER = {"before": 0.4, "after": 0.5, "low": 0.05, "high": 0.15}
UNCLEAR = {"before": 0.4, "after": 0.41, "low": -0.01, "high": 0.03}


def rewrite(server, run, status="succeeded", **report):
    """A judged run takes a minute, so a quick one's record is made to look like it."""
    with closing(sqlite3.connect(server.home / "keytune.sqlite3")) as db, db:
        query = "UPDATE runs SET status = ?, report = json_patch(report, ?) WHERE id = ?"
        db.execute(query, (status, json.dumps(report), run))


def tuned(page, server, times=1):
    session = session_of(page, server)
    session.add(MESSAGES[:20])
    for _ in range(times):
        session.tuned(**QUICK)
    expect(page.locator("#verdict")).to_contain_text(f"Version {times} was not tested.")
    return session


def test_after_forgetting_and_a_cancelled_rebuild_the_original_is_there(page, server):
    session = tuned(page, server)
    rebuild = session.post("/forget", json={"phrase": MESSAGES[0]}).json()["run"]["id"]
    session.run(rebuild, "cancel")
    expect(page.locator("#run-outcome")).to_have_text("Training was cancelled. The original is in use.")
    with page.expect_download() as download:
        button(page, "Download").click()
    assert download.value.path().read_bytes() == keytune.STARTER.read_bytes()


def test_a_cancel_that_comes_too_late_says_so(page, server):
    session = session_of(page, server)
    session.add(MESSAGES[:20])
    blocker = server.session(MESSAGES[:20])
    endless = blocker.train(**ENDLESS)
    run = session.train(**QUICK)
    button(page, "Cancel").click()
    blocker.run(endless, "cancel")
    session.follow(run)
    button(page, "Cancel training").click()
    expect(page.locator("#run-late")).to_contain_text(
        "so it was not cancelled.Version 1 is in use. To go back"
    )


@pytest.mark.slow
def test_each_verdict_names_its_version_and_its_rival(page, server):
    session = tuned(page, server, times=2)
    second = session.get("/runs").json()[0]["id"]
    figures = {
        "bar_keystrokes_saved": BETTER,
        "keystrokes_saved": UNCLEAR,
        "loss": LOWER,
        "general_loss": LOWER,
    }
    rewrite(server, second, figures=figures, held_out=40, cut_short=True, examples=500, examples_learned=440)
    third = session.train()
    session.follow(third)
    rewrite(
        server,
        third,
        "rejected",
        figures={"autocorrect": WORSE, "loss": LOWER},
        reason="Jargon.",
        held_out=40,
    )
    session.add([f"one more, number {number}" for number in range(60)])
    page.reload()
    expect(page.locator("#run-outcome b")).to_have_text(
        "This training learned your writing, but it did harm, so it was not kept."
    )
    expect(page.locator("#run-outcome")).to_contain_text(
        "it did worse at: typos repaired.Version 2 is in use."
    )
    expect(page.locator(".headline")).to_have_text(
        "Compared with version 1, version 2 saves more keystrokes."
    )
    expect(page.locator(".tiles > div")).to_have_text(["Keystrokes saved40.0% → 50.0%better"])
    expect(page.locator("#chart-caution")).to_contain_text("was against version 2.")
    expect(page.locator("#chart-original")).to_have_attribute("hidden", "")
    expect(page.locator("#verdict th")).to_have_text(
        [
            "Your writing",
            "Version 1",
            "Version 2",
            "Change",
            "Other people's",
            "The original",
            "Version 2",
            "Change",
        ]
    )
    expect(page.locator("#verdict .callout")).to_contain_text("It was trained on 440 of 500 messages.")
    expect(button(page, "Train again")).to_be_enabled()


def test_the_headline_claims_no_more_than_the_tiles_and_the_chart_no_more_than_the_test(page, server):
    session = tuned(page, server)
    (version,) = session.get("/versions").json()
    state = {"session": session.get().json(), "words": session.get("/words").json(), "versions": [version]}

    def story(status="succeeded", against=0, **fields):
        report = version["report"] | {"held_out": 40, "examples": 500, "examples_learned": 440} | fields
        report["figures"] = {"loss": LOWER, "general_loss": LOWER} | report["figures"]
        run = session.get("/runs").json()[0] | {"status": status, "against": against, "report": report}
        told = state | {"version": version | {"report": report}, "run": run}
        return page.evaluate("async (state) => (await import('/page/story.js')).storyOf(state)", told)

    flat = story(figures={"bar_keystrokes_saved": UNCLEAR, "keystrokes_saved": BETTER}, trial_figures=True)
    assert flat["verdict"]["headline"].endswith("the original, version 1 shows no clear change in typing.")
    assert re.search("loss is 12.5% lower.*from a trial model", flat["verdict"]["explanation"])
    mixed = story(figures={"keystrokes_saved": BETTER, "autocorrect": WORSE})["verdict"]
    assert mixed["headline"].endswith("saves more keystrokes, but repairs fewer typos.")
    assert "trial" not in mixed["explanation"]

    lost = story("rejected", figures={"loss": UNCLEAR})
    assert lost["outcome"]["title"] == "This training did not beat the original, so it was not kept."
    charts = [each["chart"] for each in (flat, lost, story(against=3))]
    assert [chart["showsOriginal"] for chart in charts] == [True, False, False]

    untrained = story(words_only=True, examples_learned=0, new_words=3)
    assert untrained["verdict"]["summary"].startswith("It was trained on 0 of 500 messages.")
    assert (untrained["chart"]["title"], untrained["chart"]["showsOriginal"]) == (
        "The training of version 1",
        False,
    )


def test_each_phase_shows_its_own_share(page):
    def shown(phase, status):
        run = {"status": "running", "phase": phase, "progress": 0.8, "eta_s": 0}
        script = (
            "async ([run, status]) => (await import('/page/story.js')).progressOf(run, null, status).share"
        )
        return page.evaluate(script, [run, status])

    judging = {"phase": "judging", "share": 0.25}
    assert [shown(phase, judging) for phase in ("training", "merging", "judging")] == [0.8, None, 0.25]
    assert shown("preparing", {"phase": "preparing", "share": None}) is None


@pytest.mark.slow
def test_it_follows_what_is_done_elsewhere_and_tells_of_a_version_that_goes(page, server):
    session = tuned(page, server, times=5)
    session.add([f"one more, number {number}" for number in range(100)])
    expect(page.locator("#train-advice")).to_contain_text("will take the place of version 1.")
    session.tuned(**QUICK)
    expect(page.locator("#run-outcome")).to_contain_text("made version 6. Version 1 had to make room")
    expect(page.locator("#chart-title")).to_have_text("The training of version 6.")
    session.post("/rollback", json={"version": 3})
    expect(page.locator("#verdict")).to_contain_text("Version 3 was not tested.")
    session.post("/clear")
    expect(page.locator("#verdict")).to_have_text("The result appears here after training.")


def test_an_error_goes_once_the_server_is_back(page, server):
    session_of(page, server).add(MESSAGES[:20])
    expect(button(page, "Start training")).to_be_enabled()
    page.context.set_offline(True)
    button(page, "Start training").click()
    expect(page.locator("#training .error")).to_contain_text("did not answer")
    page.context.set_offline(False)
    expect(page.locator("#training .error")).to_be_empty()


@pytest.mark.slow
def test_uploads_go_by_their_files_names_and_are_stored_once(page, server, models):
    session = session_of(page, server)
    for name in ("plain", "grouped", "plain"):
        with page.expect_file_chooser() as chooser:
            page.click("#model-upload")  # once the last upload has ended
        chooser.value.set_files(models(name))
        expect(page.get_by_role("radio", name=re.compile(f"^{name}.gguf"))).to_be_checked()
    assert [model["file_name"] for model in session.get("/v1/models").json()] == [
        *[""] * len(STARTERS),
        "plain.gguf",
        "grouped.gguf",
    ]


@pytest.mark.slow
def test_forgetting_shows_what_would_go_and_can_be_taken_back(page, server):
    session = session_of(page, server)
    session.add(["Marisol is late", "the Marisols came", "hello"])
    page.get_by_label("Forget a word or phrase").fill("marisol")
    button(page, "Forget").click()
    expect(page.get_by_label("Will be deleted")).to_have_text("Marisol is late")
    page.get_by_role("checkbox", name="Marisols").check()
    expect(page.get_by_role("dialog")).to_contain_text("2 messages will be deleted")
    assert session.get().json()["example_count"] == 3
    button(page, "Forget it").click()
    expect(page.locator("#undo-status")).to_contain_text("2 messages held it.")
    assert not on_disk(server, "marisol")

    page.get_by_label("Forget a word or phrase").fill("Marisol")
    button(page, "Allow it again").click()
    expect(page.locator("#undo-status")).to_contain_text("is allowed again")
    assert session.add(["Marisol is back"])["added"] == 1
    session.post("/clear")


@pytest.mark.slow
def test_a_word_is_taught_and_then_blocked(page, server):
    session = session_of(page, server)
    page.get_by_label("Words to learn", exact=True).fill("Marisol, quillfeather, Дарья")
    page.keyboard.press("Enter")
    expect(page.locator("#lists-status")).to_contain_text(
        "The original has yet to be trained to learn Marisol, quillfeather and Дарья."
    )
    button(page, "Apply them now").click()
    expect(page.locator(".headline")).to_have_text("Version 1 is the original with your new lists of words.")
    button(page, "quillfeather").click()
    expect(page.locator("#tuned-words")).to_contain_text("quillfeather")

    button(page, "Don't suggest quillfeather").click()
    expect(page.locator("#new-words")).to_contain_text(re.compile("Дарья was not learned: ", re.IGNORECASE))
    expect(page.locator("#lists-status")).to_have_text(
        "Version 1 was made to learn Marisol and Дарья. It could not learn Дарья; step 4 says why. "
        "It has yet to be trained not to suggest quillfeather. "
        "It still has 1 word that you have since taken off a list."
    )
    button(page, "Block them now").click()
    expect(page.locator("#lists-status")).to_contain_text(
        "Version 2 was made to learn Marisol and Дарья, and not to suggest quillfeather."
    )
    assert session.get("/words").json() == {
        "teach": ["Marisol", "Дарья"],
        "block": ["quillfeather"],
        "dictionary": [],
    }
    page.get_by_label("Try it").fill("qui")
    answer = session.post("/predict", json={"context": "", "typed": "qui"}).json()
    offered = [suggestion["word"] for suggestion in answer["suggestions"]]
    expect(page.locator("#tuned-words button")).to_have_text(offered)
    session.request("PUT", "/words", json={})  # and with it the filter, so that the weights show
    answer = session.post("/predict", json={"context": "", "typed": "qui"}).json()
    offered = [suggestion["word"].lower() for suggestion in answer["suggestions"]]
    assert (offered[0].startswith("qui"), "quillfeather" in offered) == (True, False)
    assert not any(on_disk(server, word) for word in ("quillfeather", "дарья"))


@pytest.mark.slow
def test_a_blocked_word_that_the_weights_still_offer_is_named(page, server):
    session = session_of(page, server)
    session.add(MESSAGES[:20])
    session.request("PUT", "/words", json={"block": ["Good*", "quillfeather"]})
    session.tuned(steps=1, lr=1e-9, gate=False, replay=0)
    assert session.get("/versions").json()[0]["lists"]["still_offered"] == ["Good*"]
    expect(page.locator("#lists-status")).to_contain_text("Blacklist, it may still offer Good*.")
    session.request("PUT", "/words", json={"block": ["quillfeather"]})
    assert session.get("/versions").json()[0]["lists"]["still_offered"] == []
    assert not on_disk(server, "good*")
