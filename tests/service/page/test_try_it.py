"""The small keyboard in step 4. One tuned session serves every test, since its load takes seconds."""

import json
import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from browser import button, chromium, firefox, press, reach, tab
from factory import MESSAGES, STRING, random_llama
from keytune.keyboard.app.layout import keys_of, layout_named, usual_layout
from live_server import QUICK, on_disk, serving

pytestmark = pytest.mark.slow

PHONE = {"viewport": {"width": 320, "height": 640}, "has_touch": True}
WORD = "flumphberry"
MARKUP = "<img src=x onerror=alert(1)>"
# Records each question to `suggest`, and can hold it back or answer in the server's place.
TAP_THE_LINE = """() => {
    const send = window.fetch;
    window.line = { asked: [], answers: {}, gate: null };
    window.fetch = async (path, options) => {
        if (!path.endsWith("/suggest")) return send(path, options);
        const body = JSON.parse(options.body);
        line.asked.push(body);
        await line.gate;
        return body.typed in line.answers ? Response.json(line.answers[body.typed]) : send(path, options);
    };
}"""


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("try-it") / "home") as server:
        session = server.session([*MESSAGES[:20], *(f"{start} {WORD}" for start in ("a", "my", "the"))])
        session.tuned(**QUICK)
        yield session


@contextmanager
def opened(browser, session, **options):
    with tab(browser, f"{session.server.url}/docs", **options) as page:
        credentials = json.dumps({"id": session.id, "token": session.token})
        page.evaluate("(stored) => { localStorage['keytune.session'] = stored }", credentials)
        page.goto(session.server.url)
        page.evaluate(TAP_THE_LINE)
        expect(box(page)).to_be_visible()
        box(page).click()
        yield page


@pytest.fixture
def page(browser, session):
    with opened(browser, session) as page:
        yield page


def box(page):
    return page.get_by_label("Try it")


def bar(page):
    return page.get_by_role("group", name="keytune's own suggestions").get_by_role("button")


def marked(page):
    return page.get_by_title("Space puts this in")


def key(page, name):
    return page.get_by_role("toolbar").get_by_role("button", name=name, exact=True)


def caret(page):
    return box(page).evaluate("(box) => box.selectionEnd")


def asked(page, typed):
    """The last question about these letters."""
    return [body for body in page.evaluate("line.asked") if body["typed"] == typed][-1]


def answer(page, typed, word, *, corrects=True, joins=False):
    suggestions = [{"word": word, "probability": 0.9, "joins": joins}]
    given = {"suggestions": suggestions, "autocorrect": word if corrects else None, "joins": joins}
    page.evaluate("([typed, given]) => { line.answers[typed] = given }", [typed, given])


@contextmanager
def answers_held(page):
    page.evaluate("() => { line.gate = new Promise((open) => { line.open = open }) }")
    yield
    page.evaluate("line.open()")


def expect_in_the_end(page, text):
    """Words are corrected in their order, so once one more is, all before it are settled."""
    page.keyboard.type("in teh ")
    expect(box(page)).to_have_value(f"{text}in the ")


@pytest.mark.parametrize("launch", [chromium, firefox])
def test_typing_correcting_undoing_and_picking_with_either_keyboard(launch, playwright, session):
    with launch(playwright) as browser, opened(browser, session) as page:
        for name in ["I", "n", "Space", "t", "e", "h"]:
            key(page, name).click()
        expect(marked(page)).to_have_text("the")
        taps = asked(page, "teh")["taps"]
        assert taps == [
            pytest.approx(each, abs=0.01) for each in layout_named("qwerty").centres[keys_of("teh")]
        ]
        key(page, "Full stop").click()
        expect(box(page)).to_have_value("In the.")
        expect(page.locator("#try-note")).to_have_text("“teh” became “the”. Backspace undoes it.")
        key(page, "Backspace").click()
        expect(box(page)).to_have_value("In teh")
        expect(bar(page).first).to_have_text("the")
        expect(marked(page)).to_have_count(0)
        for name in ["Full stop", "Space", "Shift", "a", "Space", "Shift", "I", "Space"]:
            key(page, name).click()
        expect_in_the_end(page, kept := "In teh. a I ")

        page.keyboard.press("Backspace")
        expect(box(page)).to_have_value(f"{kept}in teh")
        page.keyboard.type(" flumphb")
        key(page, "e").click()
        expect(box(page)).to_have_value(f"{kept}in teh flumphbe")
        press(bar(page).filter(has_text=WORD))
        page.keyboard.type(", ")
        expect_in_the_end(page, f"{kept}in teh {WORD}, ")
        assert "taps" not in asked(page, "teh")


def test_late_answers_correct_behind_the_caret_and_lose_nothing(page):
    answer(page, "alot", "a lot")
    with answers_held(page):
        page.keyboard.type("alot of teh, and teh\nca")
        expect(box(page)).to_have_value("alot of teh, and teh\nca")
    expect(box(page)).to_have_value("a lot of the, and the\nca")
    assert asked(page, "and")["context"] == "a lot of the, "
    page.keyboard.press("Backspace")
    page.keyboard.type("ut ")
    expect_in_the_end(page, "a lot of the, and the\ncut ")


def test_an_answer_is_dropped_once_its_word_has_changed(page):
    page.keyboard.type("in teh")
    expect(marked(page)).to_have_text("the")
    with answers_held(page):
        page.keyboard.type(" ")
        marked(page).click()  # the bar is still that of the word before
        page.keyboard.type("teh ")
        for _ in "h ":
            page.keyboard.press("Backspace")
        page.keyboard.type("a ")
    expect_in_the_end(page, "in the tea ")


def test_the_caret_may_be_in_the_middle(page):
    box(page).fill("see teh cat in  garden")
    for _ in " garden":
        page.keyboard.press("ArrowLeft")
    with answers_held(page):
        page.keyboard.type("teh ol")
    expect(box(page)).to_have_value("see teh cat in the ol garden")
    key(page, "d").click()
    expect(box(page)).to_have_value("see teh cat in the old garden")

    box(page).evaluate("(box) => box.setSelectionRange(6, 6)")
    the = bar(page).filter(has_text=re.compile("^the$"))
    expect(the).to_be_visible()
    expect(marked(page)).to_have_count(0)  # a space here would split the word
    the.click()
    expect(box(page)).to_have_value("see the cat in the old garden")
    assert caret(page) == len("see the ")


def test_a_composition_is_never_changed_under_the_input_method(page):
    method = page.context.new_cdp_session(page)

    def compose(text):
        method.send("Input.imeSetComposition", {"text": text, "selectionStart": 1, "selectionEnd": 1})

    with answers_held(page):
        page.keyboard.type("in teh ")
        compose("に")
    page.wait_for_function("() => line.asked.some(({ typed }) => typed === 'に')")
    expect(page.locator("#own-words")).not_to_have_attribute("aria-busy", "true")
    assert box(page).input_value() == "in teh に"
    compose("にほん")
    method.send("Input.insertText", {"text": "日本"})
    expect(box(page)).to_have_value("in the 日本")
    compose("ご")
    key(page, "Comma").click()
    page.keyboard.type(" ")
    expect_in_the_end(page, "in the 日本ご, ")


def test_joins_emoji_markup_and_addresses(page):
    answer(page, "row", "tomorrow", joins=True)
    answer(page, "tomor", "tomor", corrects=False)
    page.keyboard.type("see you tomor row ")
    expect(box(page)).to_have_value("see you tomorrow ")
    page.keyboard.press("Backspace")
    expect(box(page)).to_have_value("see you tomor row")
    button(page, "tomorrow").and_(bar(page)).click()
    expect(box(page)).to_have_value("see you tomorrow ")

    button(page, "Clear").click()
    for typed, word in {"x": MARKUP, "y": "👩‍👩‍👧"}.items():
        answer(page, typed, word, corrects=False)
        page.keyboard.type(typed)
        bar(page).filter(has_text=word).click()
    for _ in range(2):
        key(page, "Backspace").click()
    page.keyboard.type("me@teh.org ")
    expect_in_the_end(page, f"{MARKUP} me@teh.org ")


def test_the_keys_are_one_tab_stop_and_the_suggestions_are_not_read_out(page):
    reach(key(page, "Q"))
    for pressed in ["ArrowRight", "Enter", "ArrowRight", "Space", "ArrowDown", "ArrowLeft", "Enter"]:
        page.keyboard.press(pressed)
    expect(box(page)).to_have_value("Wes")
    expect(key(page, "s")).to_be_focused()
    expect(page.locator("#old-words button").first).to_be_visible()
    page.keyboard.press("Tab")
    expect(page.locator("#old-words button").first).to_be_focused()
    page.keyboard.press("Shift+Tab")
    expect(key(page, "s")).to_be_focused()
    assert page.locator("#compare :is([aria-live], [role=status]) button").count() == 0


def test_two_thumbs_on_a_phone_keep_their_order_and_nothing_is_stored(browser, session):
    with opened(browser, session, **PHONE) as page:
        screen = page.context.new_cdp_session(page)
        key(page, "Space").scroll_into_view_if_needed()
        places = [key(page, name).bounding_box() for name in "ZQ"]
        left, right = ({"x": at["x"] + 9, "y": at["y"] + 9, "id": n} for n, at in enumerate(places))
        box(page).blur()
        for kind, points in [("Start", [left]), ("Start", [left, right]), ("End", [right]), ("End", [])]:
            screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        for name in "xjvk":
            key(page, name).tap()
        expect(box(page)).to_have_value("Zqxjvk")
        expect(box(page)).to_have_attribute("inputmode", "none")
        box(page).tap()
        expect(box(page)).not_to_have_attribute("inputmode", "none")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.wait_for_function("() => line.asked.some(({ typed }) => typed === 'Zqxjvk')")
        expect(page.locator("#own-words")).not_to_have_attribute("aria-busy", "true")
        assert not on_disk(session.server, "Zqxjvk")


def test_typing_goes_on_without_answers_and_stops_at_the_limit(page):
    page.route("**/suggest", lambda route: route.fulfill(status=503, json={"detail": "Try again later."}))
    page.keyboard.type("in teh a")
    expect(page.locator("#own-problem")).to_have_text(
        "keytune has no suggestions of its own. Try again later."
    )
    page.unroute("**/suggest")
    page.keyboard.type(" ")
    expect_in_the_end(page, "in teh a ")
    expect(page.locator("#own-problem")).to_be_empty()

    box(page).fill(full := "ab " * 313 + "a" * 60)
    for name in "bc":
        key(page, name).click()
    expect(box(page)).to_have_value(f"{full}b")
    expect(bar(page)).to_have_count(0)
    expect(page.locator("#own-problem")).to_be_empty()


@pytest.mark.parametrize("language", ["de", "fr"])
def test_the_letters_are_where_the_speller_takes_them_to_be(browser, session, tmp_path, language):
    model = random_llama(tmp_path / "other.gguf", metadata={"keyboardlm.languages": (language, STRING)})
    other = session.server.session(MESSAGES[:20])
    other.request("PATCH", json={"model": other.post("/v1/models", content=model.read_bytes()).json()["id"]})
    other.tuned(**QUICK, keep_languages=True)
    with opened(browser, other) as page:
        for name in "Aqwyzm":
            key(page, name).click()
        page.wait_for_function("() => line.asked.some(({ typed }) => typed === 'Aqwyzm')")
        centres = layout_named(usual_layout(language)).centres[keys_of("aqwyzm")]
        assert asked(page, "Aqwyzm")["taps"] == [pytest.approx(each, abs=0.01) for each in centres]
