"""The page, for a session on a chat model."""

import json
import re

import pytest
from playwright.sync_api import expect

from browser import button, drop, press, session_of
from chats import JUDGED, TOO_SLOW, chat_model, made_up_chats, said
from factory import MESSAGES
from live_server import QUICK

MARKUP = "<img src=x onerror=alert(1)>"
CHATS = [
    {"messages": said(f"{MARKUP} {c['messages'][0]['content']}", "yes\nsee you")} for c in made_up_chats(40)
]
BETTER = {"before": 0.1, "after": 0.5, "low": 0.2, "high": 0.6}
WORSE = {"before": 1.0, "after": 0.9, "low": -0.15, "high": -0.05}
LOWER = {"before": 4.0, "after": 3.5, "low": -0.6, "high": -0.4}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("chat"), initializer_range=0.15)[0]


def on_model(page, server, path):
    session = session_of(page, server)
    model = session.post("/v1/models", content=path.read_bytes()).json()["id"]
    session.request("PATCH", json={"model": model})
    expect(page.locator("h1")).to_have_text("Teach a model your task")
    return session


@pytest.fixture
def session(page, server, base):
    return on_model(page, server, base)


def texts(locator):
    return locator.evaluate_all("(all) => all.map((each) => each.textContent)")


def shown(samples):
    return [sample[part] for sample in samples for part in ("prompt", "wanted", "before", "after")]


def test_it_asks_for_examples_and_speaks_of_keyboards_again_with_a_keyboards_model(page, session):
    expect(page.locator("#model-warnings")).to_contain_text("This model is for chats.")
    drop(page, {"chats.jsonl": "\n".join(map(json.dumps, CHATS[:29]))})
    button(page, "Add 29 examples").click()
    expect(page.locator("#train-advice")).to_contain_text("Add at least 1 more example,")
    expect(button(page, "Start training")).to_be_disabled()
    session.add(CHATS[29:30])
    expect(button(page, "Start training")).to_be_enabled()
    expect(page.locator("#lists")).to_be_hidden()
    session.request("PUT", "/words", json={"teach": ["Marisol"]})
    expect(page.locator("#train-advice")).to_contain_text("empty them under Your words")
    button(page, "Remove Marisol").click()

    session.post("/clear")
    expect(page.locator("h1")).to_have_text("Teach your keyboard how you write")
    expect(page.get_by_label("Paste your messages")).to_be_visible()
    expect(page.locator("#lists")).to_be_visible()


@pytest.mark.slow
def test_the_verdict_and_the_samples_speak_of_answers_and_fit_a_phone(page, session):
    asked = []
    page.on("request", lambda request: asked.append(request.url.rpartition("/")[2]))
    page.set_viewport_size({"width": 320, "height": 640})
    session.add(CHATS)
    session.tuned(**JUDGED)
    (version,) = session.get("/versions").json()
    expect(page.locator(".headline")).to_have_text(
        "Compared with the original, version 1 is right more often and comes closer to the wanted answers, "
        "but has lost general answers."  # as it replays none
    )
    expect(page.locator(".tiles > div").first).to_have_text("Right answers0.0% → 100.0%better")
    expect(page.locator("#verdict")).to_contain_text("On more like them, expect")
    samples = session.get(f"/v1/runs/{version['run']}/answers").json()
    expect(page.locator("#samples .tag")).to_have_text(["right"] * 4)
    assert texts(page.locator("#samples dd")) == shown(samples)
    expect(page.locator("#chart-figure")).to_contain_text("Examples it trains on")
    for step in ("#training", "#result"):
        assert not re.search("keystroke|typing|message|keyboard", page.inner_text(step), re.IGNORECASE)
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert not {"predict", "suggest"} & set(asked)

    session.request("DELETE", f"/examples/{session.get('/examples').json()['examples'][0]['number']}")
    expect(page.locator("#samples")).to_contain_text("None are kept.")
    assert "onerror" not in page.content()


@pytest.mark.slow
def test_a_rejected_run_shows_what_it_answered(page, session):
    session.add(CHATS)
    session.follow(run := session.train(**TOO_SLOW))
    expect(page.locator("#run-outcome")).to_contain_text("It was not clearly better on 13 held-out examples.")
    expect(page.locator("#run-samples .tag")).to_have_text(["wrong"] * 4)
    assert texts(page.locator("#run-samples dd")) == shown(session.get(f"/v1/runs/{run}/answers").json())
    expect(page.locator("#ask")).to_be_hidden()


@pytest.mark.slow
def test_the_box_asks_the_original_and_the_version_in_use(page, session):
    session.add(CHATS)
    session.tuned(**JUDGED)
    prompt = f"{MARKUP} is the rain here"
    messages = [{"role": "system", "content": "be kind"}, *said(prompt)]
    page.get_by_label("Ask it").fill(prompt)
    page.get_by_text("Options").click()
    page.get_by_label("System message").fill("be kind")
    press(button(page, "Ask both"))
    expect(button(page, "Ask both")).to_be_enabled()
    asked = [{"messages": messages, "max_tokens": 512, "version": version} for version in (0, 1)]
    expected = [session.post("/generate", json=body).json()["text"] for body in asked]
    assert expected[0] != expected[1]
    assert texts(page.locator("#ask-answers .said")) == expected
    expect(page.locator("#compare")).to_be_hidden()

    page.route("**/generate", lambda route: None)  # which never answers
    button(page, "Ask both").click()
    button(page, "Stop").click()
    expect(button(page, "Ask both")).to_be_enabled()
    expect(page.locator("#result .error")).to_be_empty()
    page.unroute("**/generate")

    button(page, "Ask both").click()
    expect(page.locator("#ask-tuned")).not_to_be_empty()
    session.post("/clear")
    expect(page.locator("#ask")).to_be_hidden()
    assert texts(page.locator("#ask-answers .said")) == ["", ""]


@pytest.mark.slow
def test_a_model_without_a_template_is_asked_with_a_plain_text(page, server, tmp_path):
    session = on_model(page, server, chat_model(tmp_path, template=None)[0])
    session.add([{"prompt": "is the gym open", "completion": " yes"}])
    session.tuned(steps=1, gate=False)
    expect(page.locator(".headline")).to_have_text("Version 1 was not tested.")
    page.get_by_label("Ask it").fill("is the gym")
    page.get_by_text("Options").click()
    page.get_by_label("Send the prompt alone").check()
    button(page, "Ask both").click()
    expect(button(page, "Ask both")).to_be_enabled()
    expected = session.post("/generate", json={"prompt": "is the gym", "max_tokens": 512}).json()
    assert page.text_content("#ask-tuned") == expected["text"]
    expect(page.locator("#ask-tuned-note")).to_have_text(
        "" if expected["finished"] else "It was cut off here."
    )

    page.get_by_label("Ask it").fill("is the gym open " * 200)
    button(page, "Ask both").click()
    expect(page.locator("#result .error")).to_contain_text("and the limit is")


@pytest.mark.slow
def test_such_a_model_that_learned_messages_keeps_the_keyboard(page, session):
    session.add(MESSAGES[:20])
    session.tuned(**QUICK)
    expect(page.get_by_label("Try it")).to_be_visible()
    expect(page.locator("#ask")).to_be_hidden()


def test_each_figure_of_chats_has_plain_words(page, session):
    session.add(CHATS[:2])
    session.tuned(steps=1, gate=False)
    (version,), (run,) = session.get("/versions").json(), session.get("/runs").json()
    state = {"session": session.get().json(), "words": session.get("/words").json(), "versions": [version]}

    def story(status="succeeded", reason="", **figures):
        report = version["report"] | {"held_out": 40, "reason": reason, "figures": {"loss": LOWER} | figures}
        told = state | {
            "version": version | {"report": report},
            "run": run | {"status": status, "report": report},
        }
        return page.evaluate("async (state) => (await import('/page/story.js')).storyOf(state)", told)

    mixed = story(preferred=BETTER, valid_json=BETTER, general_kept=WORSE)["verdict"]
    assert mixed["headline"].endswith(
        "leans more to the chosen answers and writes valid JSON more often, but has lost general answers."
    )
    assert story()["verdict"]["headline"].endswith("shows no clear change in its answers.")
    causes = [
        story("rejected", valid_json=WORSE),
        story(
            "rejected",
            "It has lost its general answers: only 50% are still like the base's.",
            general_kept=WORSE,
        ),
    ]
    assert [each["outcome"]["lines"][0] for each in causes] == [
        "On your examples, it did worse at: answers in valid JSON.",
        "It became too much worse at answering general questions.",
    ]


def test_a_chat_that_is_too_long_is_not_said_to_be_in_another_language(page, session):
    session.add([*CHATS[:3], {"messages": said("see you at the gym " * 60, "yes")}])
    session.tuned(steps=1, gate=False, replay=0)
    expect(page.locator("#verdict")).to_contain_text("It skipped 1 example that it could not learn.")
