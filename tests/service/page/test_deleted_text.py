"""What the page says of deleted text, and of the versions that still hold it."""

import pytest
from playwright.sync_api import expect

import keytune
from browser import button, session_of
from factory import MESSAGES
from live_server import QUICK

PRIVATE = [f"my therapist is Wexcombury, day {day}" for day in range(6)]


def holding(session):
    return [version["version"] for version in session.get("/versions").json() if version["holds_deleted"]]


@pytest.mark.slow
def test_the_page_names_the_versions_that_hold_deleted_text_and_deletes_them(page, server):
    session = session_of(page, server)
    session.add(MESSAGES[:20])
    session.tuned(**QUICK)
    session.post("/imports", content="\n".join(PRIVATE))
    session.tuned(**QUICK)
    expect(button(page, "Train again")).to_be_disabled()
    button(page, "Undo Pasted text").click()
    button(page, "Take it back").click()
    notice = page.locator("#messages-deleted")
    expect(notice).to_contain_text("Version 2 still holds text that is now deleted.")
    expect(button(page, "Train again")).to_be_enabled()
    notice.get_by_role("button", name="Delete version 2").click()
    button(page, "Delete").click()
    expect(notice).to_be_empty()
    assert [version["version"] for version in session.get("/versions").json()] == [1]
    assert session.get("/model").content == keytune.STARTER.read_bytes()


@pytest.mark.slow
def test_the_page_offers_to_delete_the_versions_that_may_know_a_phrase(page, server):
    session = session_of(page, server)
    session.add(PRIVATE)
    session.tuned(**QUICK)
    session.request("DELETE", "/examples")
    expect(page.locator("#messages-deleted")).to_contain_text("Version 1 still holds")
    for phrase, is_meant in (("zzzqqq", False), ("Wexcombury", True)):
        page.fill("#forget-phrase", phrase)
        button(page, "Forget").click()
        expect(page.get_by_role("dialog")).to_contain_text("Version 1 will stay, but may know it")
        page.get_by_role("checkbox", name="Delete version 1 too").set_checked(is_meant)
        button(page, "Forget it").click()
        expect(page.locator("#undo-status")).to_contain_text("went with it" if is_meant else "may know it")
        assert holding(session) == ([] if is_meant else [1])


def test_the_page_adds_and_lists_an_import_that_has_nothing_new(page, server):
    session = session_of(page, server)
    session.post("/imports?name=all.txt", content="\n".join(MESSAGES[:5]))
    page.get_by_label("Paste your messages").fill("\n".join(MESSAGES[:2]))
    button(page, "Add anyway").click()
    expect(page.locator("#imports")).to_contain_text("2 messages · all in an earlier import too")
    button(page, "Undo Pasted text").click()
    expect(page.get_by_role("dialog")).to_contain_text("This deletes no message")
    button(page, "Keep it").click()
    button(page, "Undo all.txt").click()
    button(page, "Take it back").click()
    expect(page.locator("#messages-total")).to_have_text("You have added 2 messages.")
    page.get_by_label("Paste your messages").fill("\n".join(MESSAGES[:2]))
    expect(page.locator("#draft-summary")).to_contain_text("There is nothing to add.")
    expect(page.locator("#draft-add")).to_be_hidden()


@pytest.mark.slow
def test_delete_everything_leaves_nothing_that_was_typed_on_the_page(page, server):
    session = session_of(page, server)
    session.add(MESSAGES[:20])
    session.tuned(**QUICK)
    page.get_by_text("Search your stored messages").click()
    boxes = page.locator("#steps").locator("textarea, input:not([type=radio], [type=checkbox], [type=file])")
    expect(page.locator("#try")).to_be_visible()
    page.fill("#forget-phrase", "Wexcombury")
    button(page, "Forget").click()
    button(page, "Keep it").click()
    for box in boxes.filter(visible=True).all():
        box.fill("Wexcombury")
    button(page, "Delete everything").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete everything").click()
    expect(page.locator("#undo-status")).to_contain_text("Everything is deleted.")
    assert {box.input_value() for box in boxes.all()} == {""}
    assert "Wexcombury" not in page.content()
