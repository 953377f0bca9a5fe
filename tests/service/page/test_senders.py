"""Choosing oneself in the page, in headless Chromium: what is shown is what is stored."""

import pytest
from playwright.sync_api import expect

from browser import button, drop, session_of
from exported import chat, sms_backup, zipped
from paths import CASES

CHAT = chat("Anna: mine", "Ben: his", "Anna: mine too")


def stored(session):
    return sorted(example["text"] for example in session.get("/examples").json()["examples"])


def add(page, what):
    button(page, f"Add {what}").click()
    expect(page.locator("#draft")).to_be_hidden()


@pytest.mark.parametrize("way_back", ["Discard", "Undo"])
def test_a_name_that_was_ticked_by_mistake_is_not_kept(page, server, way_back):
    session = session_of(page, server)
    drop(page, {"first.txt": chat("Anna: earlier")})
    add(page, "1 message")
    drop(page, {"chat.txt": CHAT})
    page.get_by_role("radio", name="Ben").check()
    expect(page.get_by_label("Will be used")).to_have_text("his")
    if way_back == "Undo":
        add(page, "1 message")
        button(page, "Undo chat.txt").click()
        button(page, "Take it back").click()
        expect(page.locator("#imports")).not_to_contain_text("Ben")
    else:
        button(page, "Discard").click()
    drop(page, {"chat.txt": CHAT})
    expect(page.get_by_role("radio", name="Anna")).to_be_checked()
    add(page, "2 messages")
    assert stored(session) == ["earlier", "mine", "mine too"]


def test_a_chat_with_two_remembered_names_asks_again(page, server):
    session = session_of(page, server)
    for name in ("Anna", "Ben"):
        session.post("/imports", content=chat(f"{name}: by {name}"))
    page.reload()
    expect(page.locator("#imports")).to_contain_text("by Ben")
    drop(page, {"chat.txt": CHAT})
    expect(page.get_by_role("radio", name="Anna")).not_to_be_checked()
    expect(page.get_by_role("radio", name="Ben")).not_to_be_checked()
    expect(page.locator("#draft-add")).to_be_hidden()


def test_the_owner_is_chosen_for_each_chat(page, server):
    session = session_of(page, server)
    page.set_viewport_size({"width": 320, "height": 640})
    page.set_input_files("#messages-file", CASES / "two-sams.zip")
    page.get_by_role("checkbox", name="Sam 3 messages").check()
    page.get_by_role("checkbox", name="Samantha").check()
    expect(page.locator("#draft-summary")).to_contain_text("may be someone else's")
    expect(page.locator("#draft-add")).to_be_hidden()
    expect(page.get_by_label("You in result.json")).to_have_value("Sam")
    page.get_by_label("You in WhatsApp Chat with Sam.txt").select_option("Samantha")
    expect(button(page, "Add 3 messages")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_label("You in result.json").select_option("None of these")
    expect(page.get_by_label("Will be used")).to_have_text("MINE wa")
    page.get_by_label("You in result.json").select_option("Sam")
    add(page, "3 messages")
    assert stored(session) == ["MINE telegram 0", "MINE telegram 2", "MINE wa"]

    drop(page, {"WhatsApp Chat with Sam.txt": chat("Sam: the friend again", "Sammy: mine")})
    expect(page.get_by_role("radio", name="Sam 1 message")).not_to_be_checked()


def test_two_people_of_one_name_are_two_choices(page, server):
    session = session_of(page, server)
    page.set_input_files("#messages-file", CASES / "two-annas.json")
    page.get_by_role("radio", name="Anna (user1)").check()
    add(page, "2 messages")
    assert stored(session) == ["mine one", "mine two"]


def test_a_backup_is_added_without_the_friend_beside_it(page, server, tmp_path):
    session = session_of(page, server)
    files = {"sms.xml": b"".join(sms_backup(0)), "chat.txt": chat("Tomas: are you there")}
    (tmp_path / "all.zip").write_bytes(zipped(files))
    page.set_input_files("#messages-file", tmp_path / "all.zip")
    expect(button(page, "Add 2 messages")).to_be_visible()
    page.get_by_role("checkbox", name="Tomas").check()
    expect(button(page, "Add 3 messages")).to_be_visible()
    page.get_by_role("checkbox", name="Tomas").uncheck()
    add(page, "2 messages")
    assert stored(session) == ["on my way 😀", "the view"]


def test_a_guessed_column_is_named_and_may_be_all_the_owners(page, server):
    session_of(page, server)
    drop(page, {"mine.csv": "Mood,Message\nglad,one\nglum,two\nglad,three"})
    expect(page.locator("#senders-hint")).to_contain_text("“Mood”")
    page.get_by_role("checkbox", name="All of them").check()
    add(page, "3 messages")
    drop(page, {"chat.txt": chat("glad: his", "Anna: mine")})
    expect(page.get_by_role("radio", name="glad")).not_to_be_checked()


def test_unticking_a_name_takes_it_out_of_every_chat(page, server):
    session_of(page, server)
    page.set_input_files("#messages-file", CASES / "two-sams.zip")
    for name in ("Samantha", "Sam 3 messages"):
        page.get_by_role("checkbox", name=name).check()
    page.get_by_label("You in WhatsApp Chat with Sam.txt").select_option("Sam")
    expect(page.get_by_label("Will be used")).to_contain_text("FRIEND SAM")
    page.get_by_role("checkbox", name="Sam 3 messages").uncheck()
    expect(page.get_by_label("Will be used")).to_have_text("MINE wa")


@pytest.mark.slow
def test_a_previews_count_follows_a_removal(page, server):
    session = session_of(page, server)
    session.post("/imports", content="one\ntwo")
    page.reload()
    session_of(page, server)
    page.get_by_label("Paste your messages").fill("Reminder: bring the ladder\nUpdate: running late")
    expect(page.locator("#draft-summary")).to_have_text("2 messages will be used.")
    page.get_by_label("Paste your messages").fill("Message\none\ntwo")
    expect(page.locator("#draft-summary")).to_have_text("1 message will be used. 2 are here already.")
    page.get_by_text("Search your stored messages").click()
    button(page, "Remove").first.click()
    button(page, "Remove it").click()
    expect(page.locator("#draft-summary")).to_contain_text(
        "1 is here already. 1 is left out because you removed"
    )
