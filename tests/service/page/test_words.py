"""The page's lists of words, and its personal dictionary from a file."""

import pytest
from playwright.sync_api import expect

from browser import button, session_of
from dictionaries import COPIED, FUTO_JSON, FUTO_WORDS, GBOARD_TEXT, GBOARD_WORDS, futo_backup, zipped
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
    expect(page.locator("#lists .error")).to_contain_text("is a phrase")
    assert session.get("/words").json()["block"] == []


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
