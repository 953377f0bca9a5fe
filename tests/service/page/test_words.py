"""The page's lists of words, and its personal dictionary from a file."""

import json
import sqlite3
from contextlib import closing
from itertools import accumulate

import pytest
from playwright.sync_api import expect

from browser import button, drop, session_of
from dictionaries import (
    COPIED,
    FUTO_JSON,
    FUTO_WORDS,
    GBOARD_TEXT,
    GBOARD_WORDS,
    datastore,
    futo_backup,
    zipped,
)
from factory import MESSAGES
from live_server import QUICK, on_disk

PASTE = """(field, text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    field.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
}"""
DROP = """(place, text) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "userdictionary.json"));
    place.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def choose(page, name, content):
    with page.expect_file_chooser() as chooser:
        button(page, "Choose its file").click()
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def expect_dictionary(page, words):
    expect(page.locator("#dictionary-list button")).to_have_text([f"{word} \u00d7" for word in words])


def test_a_keyboards_export_is_added_to_the_dictionary(page, server):
    session = session_of(page, server)
    choose(page, "PersonalDictionary.zip", zipped({"dictionary.txt": GBOARD_TEXT}))
    expect(page.locator("#dictionary-status")).to_have_text("Added 3 words.")
    choose(page, "FUTOKeyboardSettings_1.backup", futo_backup())
    expect_dictionary(page, GBOARD_WORDS + FUTO_WORDS)
    assert session.get("/words").json()["dictionary"] == GBOARD_WORDS + FUTO_WORDS
    assert not on_disk(server, COPIED)

    choose(page, "mine.txt", b"brolly\nmoss.fern@example.org")
    left_out = "Added 0 words. Left out: 1 already there; 1 forgotten, or like a secret."
    expect(page.locator("#dictionary-status")).to_have_text(left_out)
    choose(page, "long.txt", "\n".join(letter * 65 for letter in "abcde").encode())
    named = f"“{'a' * 24}…”, “{'b' * 24}…”, “{'c' * 24}…” and 2 others, too long for the keyboard."
    expect(page.locator("#dictionary-status")).to_have_text(f"Added 0 words. Left out: {named}")
    choose(page, "chat.zip", zipped({"chat.txt": "hello"}))
    expect(page.locator("#lists .error")).to_contain_text("it is a zip file without")

    button(page, "Empty the dictionary").click()
    button(page, "Empty it").click()
    expect_dictionary(page, [])
    assert session.get("/words").json()["dictionary"] == []


def test_what_is_typed_pasted_or_dropped_is_read_as_a_file_is(page, server):
    session_of(page, server)
    enter(page, "Your keyboard's personal dictionary", 'New York, "oh, my god"')
    typed = ["New York", "oh, my god"]
    expect_dictionary(page, typed)
    expect(page.locator("#dictionary-word")).to_be_empty()
    page.locator("#dictionary-word").evaluate(PASTE, GBOARD_TEXT)
    expect_dictionary(page, typed + GBOARD_WORDS)
    page.locator("#dictionary-hint").evaluate(DROP, FUTO_JSON)
    expect_dictionary(page, typed + GBOARD_WORDS + FUTO_WORDS)
    expect(page.locator("#draft")).to_be_hidden()


def test_a_phrase_does_not_block_each_of_its_words(page, server):
    session = session_of(page, server)
    enter(page, "Words not to suggest", "son of a gun")
    expect(page.locator("#lists .error")).to_contain_text("“son of a gun” is a phrase")
    assert session.get("/words").json()["block"] == []


def test_one_backup_gives_the_model_and_the_lists(page, server, models):
    session, model = session_of(page, server), models("plain").read_bytes()
    backup = futo_backup(models={"mine": model}, settings=datastore(suggestionBlacklist=["ducking", "oh my"]))
    with page.expect_file_chooser() as chooser:
        button(page, "Upload your keyboard's model").click()
    chooser.value.set_files({"name": "a.backup", "mimeType": "application/octet-stream", "buffer": backup})
    expect(page.locator("#backup-outcome")).to_contain_text("Its model, mine.gguf, is chosen.")
    expect(page.locator("#backup-outcome")).to_contain_text("“oh my” is a phrase.")
    expect_dictionary(page, FUTO_WORDS)
    expect(page.locator("#blacklist li[dir]")).to_have_text(["ducking, Ducking, DUCKING"])
    assert (session.get("/model").content, on_disk(server, COPIED)) == (model, False)
    session.post("/clear")
    expect(page.locator("#backup-outcome")).to_be_empty()
    expect(page.locator("#blacklist")).to_be_hidden()
    drop(page, {"cut.backup": "PK\3\4"})
    expect(page.locator("#model .error")).to_contain_text("Cannot read the backup: it is a damaged")


def test_forgetting_a_word_that_the_base_knows_offers_to_block_it(page, server):
    session = session_of(page, server)
    enter(page, "Forget a word or phrase", "Eric")
    expect(page.get_by_role("dialog")).to_contain_text("The original model knows Eric too")
    page.get_by_label("Block Eric").check()
    button(page, "Forget it").click()
    expect(page.locator("#undo-status")).to_contain_text("Your words not to suggest keep Eric")
    assert (session.get("/words").json()["block"], session.add(["ask Eric"])["added"]) == (["Eric"], 0)
    session.post("/clear")


@pytest.mark.slow
def test_a_learned_word_is_typed_until_it_is_offered(page, server):
    session = session_of(page, server)
    session.add(MESSAGES[:20])
    session.tuned(**QUICK)
    with closing(sqlite3.connect(server.home / "keytune.sqlite3")) as db, db:  # teaching takes a minute
        words, missed = ["particularly", "Xqzzyvwk"], {"Zoë": "it has an accent"}
        db.execute("UPDATE new_words SET words = ?, passed_over = ?", (json.dumps(words), json.dumps(missed)))
        db.execute("UPDATE runs SET report = json_set(report, '$.new_words', 2)")
    page.reload()
    expect(page.locator("#new-words .lines")).to_have_text("Zoë was not learned: it has an accent.")

    def offers(typed):
        answer = session.post("/predict", json={"context": "", "typed": typed}).json()
        return "particularly" in [each["word"].lower() for each in answer["suggestions"]]

    needed = next(filter(offers, accumulate("particularly")))
    assert len(needed) > 3
    button(page, "particularly").click()
    expect(page.locator("#try")).to_have_value(needed)
    expect(page.locator("#tuned-words")).to_contain_text("articularly")
    button(page, "Don't suggest particularly").click()
    expect(page.locator("#tuned-words")).not_to_contain_text("articularly")
    button(page, "Xqzzyvwk").click()
    expect(page.locator("#try-note")).to_contain_text("Version 1 never offers Xqzzyvwk")
    session.post("/clear")


@pytest.mark.slow
def test_trying_a_model_allows_for_the_dictionary(page, server):
    session = session_of(page, server)
    session.add(MESSAGES[:20])
    session.tuned(**QUICK)
    page.get_by_label("Try it").fill("I like teh")
    firsts = page.locator("#old-words button:first-child, #tuned-words button:first-child")
    expect(firsts).to_have_text(["the", "the"])
    enter(page, "Your keyboard's personal dictionary", "Teh")
    expect(firsts).to_have_text(["Teh", "Teh"])
