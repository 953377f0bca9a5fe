"""The page in headless Chromium, and its main way in Firefox too, against a real server."""

import json
import math
import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import ExitStack, closing

import pytest
import segno
from playwright.sync_api import Error, expect

import keytune
from browser import button, chromium, drop, firefox, press, reach, session_of, stored, tab
from exported import GERMAN, chat, zipped
from factory import MESSAGES, STRING, random_llama
from live_server import DIVERGING, OWNER_TOKEN, QUICK, files_of, on_disk, serving

PHONE = {"viewport": {"width": 320, "height": 640}, "color_scheme": "dark"}
MARKUP = "<img src=x onerror=alert(1)>"
LONG = QUICK | {"steps": 1_000_000, "accumulate": 16}
SECRET = "the wifi password is Xk9#mQ2vLp"


@pytest.fixture(params=[chromium, firefox])
def each_browser(request, playwright):
    with request.param(playwright) as running:
        yield running


def suggested(session, version, **prompt):
    answer = session.post("/predict", json=prompt | {"version": version}).json()
    return [suggestion["word"] for suggestion in answer["suggestions"]]


def fits_its_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.slow
def test_the_whole_way_by_keyboard_on_a_dark_phone(each_browser, server, tmp_path):
    export = tmp_path / "WhatsApp Chat.txt"
    export.write_text(chat(*(f"Me: {text}" for text in [*MESSAGES, SECRET]), "Choir: bring the quillfeather"))
    before = files_of(server)
    code = server.owner.post("/v1/invitations", json={"page": True}).json()["code"]
    with tab(each_browser, f"{server.url}/#code={code}", **PHONE) as page:
        session = session_of(page, server)
        expect(page.get_by_role("radio", name="The starter")).to_be_checked()
        expect(button(page, "Start training")).to_be_disabled()
        with page.expect_file_chooser() as chooser:
            press(button(page, "Choose files"))
        chooser.value.set_files(export)
        press(page.get_by_role("radio", name="Me 251 messages"), "Space")
        expect(page.locator("#draft-summary")).to_have_text(
            "250 messages will be used. 1 is left out as secret."
        )
        expect(page.get_by_label("Will be used")).to_contain_text(MESSAGES[0])
        press(page.get_by_text("Left out as secret, and never stored"))
        expect(page.get_by_text(SECRET)).to_be_visible()
        assert (session.get().json()["example_count"], fits_its_width(page)) == (0, True)
        press(button(page, "Add 250 messages"))
        expect(page.locator("#messages-total")).to_have_text("You have added 250 messages.")
        assert not any(on_disk(server, text) for text in (SECRET, "quillfeather"))

        with page.expect_response("**/train") as started:
            press(button(page, "Start training"))
        events = session.follow(started.value.json()["id"])
        expect(page.locator("#verdict")).to_contain_text("the original, version 1 saves more keystrokes")
        expect(page.locator("#result-title")).to_be_focused()
        (version,) = session.get("/versions").json()
        checks = [event for event in events if event["type"] == "eval" and not event["figures"]]
        expect(page.locator("#chart circle.held-out")).to_have_count(len(checks))
        heard = f"held-out loss from {checks[0]['loss_before']:.2f} to {checks[-1]['loss']:.2f}"
        expect(page.locator("#chart")).to_have_accessible_name(re.compile(heard))
        press(page.get_by_text("All the figures"))
        loss = version["report"]["figures"]["loss"]
        expect(page.get_by_role("row", name="Loss on your messages").get_by_role("cell")).to_have_text(
            ["Loss on your messages", f"{loss['before']:.3f}", f"{loss['after']:.3f}", "better"]
        )

        expect(page.locator("#new-words .chip")).to_have_text(version["new_words"])
        press(page.locator(".chip", has_text="rhubarb"))
        expect(page.locator("#try")).to_have_value(re.compile("^r(hu?)?$"))
        expect(page.locator("#tuned-words")).to_contain_text("rhubarb")
        page.keyboard.press("Control+a")
        page.keyboard.type("see you at the ")
        old, new = (suggested(session, number, context="see you at the ") for number in (0, None))
        assert ("allotment" in old, "allotment" in new) == (False, True)
        expect(page.locator("#old-words button")).to_have_text(old)
        expect(page.locator("#tuned-words button")).to_have_text(new)

        def downloaded():
            with page.expect_download() as download:
                press(button(page, "Download"))
            return download.value.path().read_bytes()

        assert downloaded() == session.get("/model").content
        press(button(page, "Show a QR code for the phone"))
        expect(page.locator("#phone")).to_contain_text("keytune app --lan")
        assert (page.locator("#phone svg").count(), fits_its_width(page)) == (0, True)
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 21, 20)"

        press(button(page, "Use Original"))
        expect(page.locator("#verdict")).to_have_text("The original is in use.")
        assert downloaded() == keytune.STARTER.read_bytes()

        reach(page.get_by_label("Forget a word or phrase"))
        page.keyboard.type("sourdough\n")
        press(button(page, "Forget it"))
        holding = sum("sourdough" in text.lower() for text in MESSAGES)
        expect(page.locator("#undo-status")).to_contain_text(
            f"{holding} messages held it. 1 tuned version went with it."
        )
        assert not on_disk(server, "sourdough")

        press(button(page, "Delete everything"))
        page.keyboard.press("Escape")
        assert session.get().json()["example_count"] == len(MESSAGES) - holding
        press(button(page, "Delete everything"))
        press(page.get_by_role("dialog").get_by_role("button", name="Delete everything"))
        expect(page.locator("#undo-status")).to_contain_text("Everything is deleted.")
        expect(page.locator("#run")).to_be_hidden()
        assert (on_disk(server, "courgettes"), files_of(server)) == (False, before)


@pytest.mark.slow
def test_a_run_is_followed_across_a_reload_and_a_restart_and_its_qr_code_leaves_loopback(browser, tmp_path):
    """The server listens on loopback alone. The other address is only a name that it has been given."""
    flags = ["--lan", "--host", "127.0.0.1", "--allow-host", "phone-side.test"]

    def shows_every_step_once():
        """Of the paused run. Gives their number, and the last `seq`."""
        expect(page.locator("#run-phase")).to_have_text("Paused")
        expect(page.locator("#chart")).to_be_visible()
        events = []
        while more := session.get("/events", params={"after": len(events)}).json():
            events += more
        steps = sum((event["type"], event["run"]) == ("step", run) for event in events)
        a_point = math.ceil(3 * steps / page.locator("#chart").bounding_box()["width"])
        points = re.compile(rf"^(\S+ ){{{math.ceil(steps / a_point) - 1}}}\S+$")
        expect(page.locator("#chart polyline.training")).to_have_attribute("points", points)
        return steps, len(events)

    with ExitStack() as stack:
        server = stack.enter_context(serving(tmp_path / "home", flags=flags))
        page = stack.enter_context(tab(browser, server.greeting[-1], ignore_https_errors=True))
        session = session_of(page, server)
        session.add(MESSAGES[:20])
        session.tuned(**QUICK)
        with page.expect_response("**/links") as answer:
            button(page, "Show a QR code for the phone").click()
        link = answer.value.json()["phone_url"]
        assert link.startswith(f"https://phone-side.test:{server.port}/v1/downloads/")
        squares = re.findall(r"M(\d+) (\d+)", page.locator("#phone path").get_attribute("d"))
        matrix = segno.make_qr(link, error="l").matrix
        assert squares == [
            (str(x), str(y)) for y, row in enumerate(matrix) for x, dark in enumerate(row) if dark
        ]

        run = session.train(**LONG)
        expect(page.locator("#run-left")).to_contain_text(re.compile(r"0% · about \d+ \w+ of learning left"))
        button(page, "Pause").click()
        expect(button(page, "Resume")).to_be_visible()
        made, seen = shows_every_step_once()
        page.reload()
        assert shows_every_step_once() == (made, seen)

        server.stop()
        expect(page.locator("#connection")).to_contain_text("Cannot reach keytune")
        server = stack.enter_context(serving(tmp_path / "home", flags=flags, port=server.port))
        session = server.again(session)
        session.run(run, "resume")
        session.follow(run, "step", after=seen)
        session.run(run, "pause")
        expect(page.locator("#connection")).to_be_empty()
        assert shows_every_step_once()[0] > made

        button(page, "Resume").click()
        expect(button(page, "Pause")).to_be_visible()
        button(page, "Cancel").click()
        button(page, "Cancel training").click()
        expect(page.locator("#run-outcome")).to_have_text("Training was cancelled. Version 1 is in use.")
        assert session.run(run)["status"] == "cancelled"

        page.clock.install()
        button(page, "Show a QR code for the phone").click()
        expect(page.get_by_role("img", name="QR code")).to_be_visible()
        page.clock.fast_forward("11:00")
        expect(page.locator("#phone")).to_have_text("That QR code has expired. Ask for a new one.")


@pytest.mark.slow
def test_signing_in(browser, server):
    with tab(browser, server.url) as page:
        expect(page.get_by_role("heading", name="Open the link from your terminal")).to_be_visible()
        for wrong, complaint in [
            ("sésame", "neither"),
            ("AAAA-AAAA-AAAA-AAAA", "too old"),
            ("sesame", "neither"),
        ]:
            page.get_by_label("paste the link").fill(wrong)
            button(page, "Sign in").click()
            expect(page.locator("#sign-in .error")).to_contain_text(complaint)
        page.get_by_label("paste the link").fill(OWNER_TOKEN)
        button(page, "Sign in").click()
        session = session_of(page, server)
        assert OWNER_TOKEN not in page.evaluate("JSON.stringify(localStorage)")
        assert session.get("/v1/sessions").status_code == 403

        link = (
            f"{server.url}/#code={server.owner.post('/v1/invitations', json={'page': True}).json()['code']}"
        )
        with tab(browser, link) as other:
            assert (session_of(other, server).id, other.url) == (session.id, f"{server.url}/")
            session_of(other, server).add(["typed on the phone"])
            expect(page.locator("#stored")).to_be_visible()  # the first browser is still in, and hears of it
            kept = stored(other)
            other.goto("about:blank")
            other.goto(link)  # spent, which does not matter to the browser that spent it
            assert (session_of(other, server).token, other.url) == (kept["token"], f"{server.url}/")
        server.owner.post(f"/v1/sessions/{session.id}/revoke")
        expect(page.locator("#sign-in .error")).to_contain_text("This browser was signed out")
        page.evaluate("localStorage.clear()")
        page.goto(link)
        expect(page.locator("#sign-in .error")).to_contain_text("has been used")


@pytest.mark.slow
def test_a_model_that_the_keyboard_cannot_load_is_named_as_text_and_warned_of(page, server, tmp_path):
    session = session_of(page, server)
    drop(page, {"broken.gguf": "not a model"})
    expect(page.locator("#model .error")).to_contain_text("keytune cannot use broken.gguf.")

    metadata = dict.fromkeys(("general.name", "keyboardlm.history", "keyboardlm.features"), (MARKUP, STRING))
    page.set_input_files("#model-file", random_llama(tmp_path / "odd.gguf", metadata=metadata))
    expect(page.get_by_role("radio", name=MARKUP)).to_be_checked()
    expect(page.locator("#model-history")).to_have_text(MARKUP)
    expect(page.locator("#model-warnings")).to_contain_text("its feature '<img' is unknown")

    session.add(MESSAGES[:20])
    session.tuned(**QUICK)
    expect(page.locator("#verdict")).to_contain_text("Version 1 was not tested.")
    refusal = session.post("/predict", json={"context": "", "typed": "a"}).json()["detail"]
    page.get_by_label("Try it").fill("a")
    expect(page.locator("#try-problem")).to_have_text(f"There are no suggestions. {refusal}")
    expect(page.locator("#download-warnings")).to_contain_text("Do not import it")
    expect(page.locator("#import-steps")).to_be_hidden()
    assert page.locator("main img").count() == 0

    page.get_by_role("radio", name="The starter").check()
    expect(page.locator("#model-warnings")).to_be_empty()
    button(page, "Use Version 1").click()
    expect(page.get_by_role("radio", name=MARKUP)).to_be_checked()


def test_an_upload_that_nothing_uses_can_be_removed(page, server, models):
    session, before = session_of(page, server), files_of(server)
    page.set_input_files("#model-file", models("plain"))
    expect(page.get_by_role("radio", name="The starter")).not_to_be_checked()
    expect(button(page, "Remove unused uploads")).to_be_hidden()
    page.get_by_role("radio", name="The starter").click()
    button(page, "Remove unused uploads").click()
    expect(page.get_by_role("dialog")).to_contain_text("plain.gguf")
    button(page, "Keep it").click()
    assert len(session.get("/v1/models").json()) == 4
    button(page, "Remove unused uploads").click()
    button(page, "Remove").click()
    expect(page.locator("#model").get_by_role("radio")).to_have_count(3)
    assert ([model["id"] for model in session.get("/v1/models").json()], files_of(server)) == (
        ["starter", "starter-2", "starter-3"],
        before,
    )


def test_dropped_files_take_turns_and_their_text_stays_text(page, server):
    session = session_of(page, server)
    one, two = (
        chat(f"{MARKUP}: <b>hello</b>", "Choir: hi"),
        chat(f"{MARKUP}: <b>hello</b>", f"{MARKUP}: bye", "Tram: hi"),
    )
    drop(page, {"scan.pdf": "%PDF-1.7", "empty.txt": "", f"{MARKUP}.txt": one, "two.txt": two})
    for complaint in ("it is a PDF", "This file is empty."):
        expect(page.locator("#messages .error")).to_contain_text(complaint)
        button(page, "Discard").click()
    expect(page.locator("#draft-name")).to_have_text(f"{MARKUP}.txt (1 more to come)")
    page.get_by_role("radio", name=MARKUP).check()
    expect(page.get_by_label("Will be used")).to_have_text("<b>hello</b>")
    assert page.locator("main img").count() == 0
    button(page, "Add 1 message").click()
    expect(page.locator("#draft-summary")).to_have_text("1 message will be used. 1 is here already.")
    expect(page.get_by_role("radio", name=MARKUP)).to_be_checked()
    button(page, "Add 1 message").click()
    expect(page.locator("#train-advice")).to_contain_text("it takes 98 more messages")
    assert session.get().json()["example_count"] == 2


def stored_texts(session):
    return [example["text"] for example in reversed(session.get("/examples?limit=200").json()["examples"])]


def test_a_files_name_is_sent_and_its_import_can_be_taken_back(page, server):
    session = session_of(page, server)
    drop(page, {"sheet.csv": "Kuka,Mitä\nMe,hi\nTomas,hello", "mine.csv": '"on my way"\n"bread, milk"'})
    expect(page.locator("#messages .error")).to_contain_text("Put a header above")
    expect(button(page, "Try again")).to_be_hidden()
    button(page, "Discard").click()
    button(page, "Add 2 messages").click()
    expect(page.locator("#imports")).to_contain_text("2 messages")
    assert stored_texts(session) == ["on my way", "bread, milk"]
    button(page, "Undo mine.csv").click()
    button(page, "Take it back").click()
    expect(page.locator("#imports-part")).to_be_hidden()
    assert stored_texts(session) == []


def test_a_lone_sender_of_another_name_must_be_ticked_and_no_sender_is_out_of_sight(page, server):
    session_of(page, server)
    page.set_viewport_size(PHONE["viewport"])
    drop(page, {"group.txt": chat(*(f"Alto {letter}: hello" for letter in "ABCDEFGH"))})
    expect(page.locator("#senders").get_by_role("radio")).to_have_count(6)
    assert page.locator("#senders").evaluate("(list) => list.scrollHeight <= list.clientHeight")
    button(page, "Show 2 more names").click()
    page.get_by_role("radio", name="Alto H").check()
    button(page, "Add 1 message").click()
    expect(page.locator("#imports")).to_contain_text("by Alto H")

    page.reload()
    session_of(page, server)
    drop(page, {"theirs.txt": chat("Tomas: are you there", "Tomas: hello?")})
    expect(page.locator("#draft-summary")).to_contain_text("Only Tomas wrote in this file.")
    expect(page.get_by_role("radio", name="Tomas")).not_to_be_checked()
    expect(page.locator("#draft-add")).to_be_hidden()
    page.get_by_role("radio", name="Tomas").check()
    expect(button(page, "Add 2 messages")).to_be_visible()


def test_a_zip_takes_several_names_and_tells_of_what_it_leaves_out(page, server, tmp_path):
    session = session_of(page, server)
    files = {
        "one.txt": chat(*(f"Nora: {text}" for text in MESSAGES[:30]), "Tomas: hi"),
        "two.txt": chat(*(f"N. Vale: {text}" for text in GERMAN), "Ida: hallo"),
        "scan.pdf": "%PDF-1.7",
    }
    (tmp_path / "chats.zip").write_bytes(zipped(files))
    page.set_input_files("#messages-file", tmp_path / "chats.zip")
    page.get_by_role("checkbox", name="Nora").check()
    expect(page.locator("#draft-preview")).to_contain_text("2 files left out")
    page.get_by_role("checkbox", name="N. Vale").check()
    expect(page.locator("#draft-preview")).to_contain_text("The model does not know German.")
    button(page, "Add 50 messages").click()
    page.get_by_label("Languages").select_option("All my languages")
    with page.expect_response("**/train") as started:
        button(page, "Start training").click()
    session.run(started.value.json()["id"], "cancel")
    assert started.value.json()["settings"]["keep_languages"] is True
    assert stored_texts(session) == [*MESSAGES[:30], *GERMAN]


@pytest.mark.slow
def test_stored_messages_are_paged_searched_and_removed(page, server):
    session = session_of(page, server)
    session.add([f"the door word is Wombatine {MARKUP}", *MESSAGES[:44]])
    page.reload()
    page.get_by_text("Search your stored messages").click()
    shown = page.locator("#stored-list span")
    expect(shown).to_have_text(MESSAGES[43:23:-1])
    button(page, "Next page").click()
    expect(shown).to_have_text(MESSAGES[23:3:-1])
    button(page, "Previous page").click()
    expect(shown).to_have_text(MESSAGES[43:23:-1])
    page.get_by_label("Words to search for").fill("wombat")
    expect(shown).to_have_text([f"the door word is Wombatine {MARKUP}"])
    button(page, "Remove").click()
    button(page, "Remove it").click()
    expect(page.locator("#stored-status")).to_have_text("No message holds that.")
    assert (stored_texts(session), on_disk(server, "wombatine")) == (MESSAGES[:44], False)


def test_discard_overtakes_a_slow_add_and_a_cut_off_preview_can_be_tried_again(page, server):
    session = session_of(page, server)
    page.context.set_offline(True)
    drop(page, {"mine.txt": "meet me by the snorkelwood"})
    expect(page.locator("#messages .error")).to_contain_text("try again")
    page.context.set_offline(False)
    button(page, "Try again").click()
    expect(button(page, "Add 1 message")).to_be_visible()
    expect(page.locator("#messages .error")).to_be_empty()

    held = []
    page.route(re.compile(r"/imports\?"), lambda route: held.append(route))
    with page.expect_request(re.compile(r"/imports\?")):
        button(page, "Add 1 message").click()
    button(page, "Discard").click()
    expect(page.locator("#draft-summary")).to_have_text("Discarding…")
    held[0].continue_()
    expect(page.locator("#draft")).to_be_hidden()
    assert (stored_texts(session), on_disk(server, "snorkelwood")) == ([], False)


@pytest.mark.slow
def test_a_run_that_fails_or_is_rejected_says_why(page, server):
    session = session_of(page, server)
    page.get_by_label("Paste your messages").fill(json.dumps([{"text": "bis bald", "locale": "de"}]))
    button(page, "Add 1 message").click()
    page.get_by_label("Time limit").select_option("At most a minute")
    button(page, "Start training").click()
    expect(page.locator("#run-outcome")).to_contain_text("a language that the model lacks")
    assert session.get("/runs").json()[0]["settings"]["time_budget"] == 60

    session.add(MESSAGES[:20])
    failed = session.follow(session.train(**DIVERGING))[-1]
    expect(page.locator("#run-outcome")).to_contain_text(f"Training failed.{failed['error']}")
    session.tuned(**QUICK)
    expect(page.locator("#train-advice")).to_contain_text("add at least 100 more messages")
    expect(button(page, "Train again")).to_be_disabled()
    report = session.follow(session.train())[-1]["report"]
    expect(page.locator("#run-outcome")).to_contain_text(f"no new version.{report['reason']}")


@pytest.mark.slow
def test_notices_and_notes_are_shown_and_unknown_events_are_not(page, server):
    """No run on a CPU has these, so they are written into the server's database."""
    session = session_of(page, server)
    session.add(MESSAGES[:20])
    session.tuned(**QUICK)
    session.run(run := session.train(**LONG), "pause")
    with closing(sqlite3.connect(server.home / "keytune.sqlite3")) as db, db:
        db.execute(
            "UPDATE runs SET report = json_set(report, '$.notes', json_array(?)) WHERE session = ?",
            ("A note.", session.id),
        )
        for event in (
            {"type": "weather", "message": "Rain."},
            {"type": "notice", "message": MARKUP, "more": 1},
        ):
            query = "UPDATE sessions SET last_seq = last_seq + 1 WHERE id = ? RETURNING last_seq"
            ((seq,),) = db.execute(query, (session.id,)).fetchall()
            body = json.dumps(event | {"seq": seq, "run": run})
            db.execute("INSERT INTO events (session, seq, body) VALUES (?, ?, ?)", (session.id, seq, body))
    page.reload()
    expect(page.locator("#run-notices")).to_have_text(MARKUP, use_inner_text=True)
    expect(page.locator("#verdict .callout")).to_have_text("A note.")


@pytest.mark.slow
def test_the_reference_has_every_route_and_the_policy_stops_markup(browser, server):
    paths = server.owner.get("/openapi.json").json()["paths"]
    with tab(browser, f"{server.url}/docs", **PHONE) as page:
        expect(page.locator("#Session")).to_contain_text("The base model's id.")
        shown = {" ".join(title.split()[:2]) for title in page.locator("h3").all_inner_texts()}
        assert shown >= {f"{method.upper()} {path}" for path in paths for method in paths[path]}
        assert page.evaluate(
            "[...document.querySelectorAll('main a')].every((a) => document.querySelector(a.hash))"
        )
        assert fits_its_width(page)
        expect(page.locator("#tokens")).to_contain_text("KEYTUNE_TOKEN")
        listing = page.locator("article", has_text="GET /v1/sessions owner's token")
        expect(listing.get_by_label("Errors")).to_contain_text("403It needs the owner's token.")
        expect(page.locator("#examples")).to_contain_text("it deletes every example of the session")
        session = server.session()
        sample = page.locator("#words pre", has_text="PUT").inner_text()
        variables = {"TOKEN": session.token, "SESSION_ID": session.id, "PATH": os.environ["PATH"]}
        if shutil.which("curl"):
            subprocess.run(sample, shell=True, env=variables, check=True, capture_output=True)
            assert session.get("/words").json()["teach"] == ["Marisol"]
    with browser.new_page() as page:
        page.goto(server.url)
        with pytest.raises(Error, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<b>markup</b>'")
