// Step 4: the words that were learned, each of which can be tried in the box below them.

import { act } from "./actions.js";
import { suggestionsOf } from "./app-suggestions.js";
import { $, el, fill, say } from "./dom.js";
import { addWords } from "./lists.js";
import { state, watch } from "./state.js";
import { focusBox, onEdit, setText } from "./text-box.js";
import { startTraining } from "./training.js";
import { same } from "./words.js";

let pressed = null;

export function setUpNewWords() {
  watch(
    ({ version, words, story }) => [version?.version, version?.new_words, version?.passed_over, words.block, story.lists],
    showNewWords,
  );
  onEdit(() => (pressed = null));
  watch(({ words }) => words, () => (pressed = null));
}

function showNewWords({ version, words: { block }, story }) {
  const missed = Object.entries(version?.passed_over ?? {}).map(([word, reason]) =>
    el("li", { dir: "auto" }, `${word} was not learned: ${reason}.`),
  );
  fill(
    $("new-words"),
    version?.report.new_words && learned(version, block, story.lists.canApply),
    missed.length > 0 && [
      el("h3", { id: "missed-title" }, "Words it did not learn"),
      el("ul", { class: "lines", tabindex: 0, "aria-labelledby": "missed-title" }, missed),
    ],
  );
}

function learned(version, block, canApply) {
  const rows = version.new_words.map((word) => wordRow(word, block.some((blocked) => same(blocked, word))));
  const hint = "Press one to type as many letters as it takes.";
  const wiped = "Their list is no longer kept, though the model still knows them.";
  const click = ({ target }) => act(target, startTraining);
  const applied = version.lists?.block ?? [];
  const isWaiting = canApply && block.some((word) => !applied.some((each) => same(each, word)));
  return [
    el("h3", {}, "Words it learned"),
    el("p", { class: "quiet" }, rows.length ? hint : wiped),
    el("ul", { class: "learned" }, rows),
    isWaiting && el("div", { class: "row" }, el("button", { click }, "Block them now")),
  ];
}

function wordRow(word, isBlocked) {
  const tryIt = ({ target }) => act(target, () => typeUntilOffered(word));
  const click = ({ target }) => act(target, () => addWords("block", [word]));
  return el(
    "li",
    {},
    el("button", { class: "chip", click: tryIt }, word),
    isBlocked
      ? el("span", { class: "tag" }, "blocked")
      : el("button", { class: "plain", click, "aria-label": `Don't suggest ${word}` }, "Don't suggest"),
  );
}

/** It gives way to whatever is typed or pressed meanwhile. */
async function typeUntilOffered(word) {
  const press = (pressed = {});
  const { version } = state.version;
  let typed = "";
  for (const letter of word) {
    typed += letter;
    const suggestions = await suggestionsOf(version, { context: "", typed });
    if (pressed !== press) return;
    if (suggestions.some((each) => same(each.word, word)))
      return enter(typed, typed === word ? `Version ${version} offers ${word} only once it is typed out.` : "");
  }
  enter(word, `Version ${version} never offers ${word} at the start of a message, however many letters you type.`);
}

function enter(text, note) {
  setText(text);
  focusBox();
  $("tuned-words").scrollIntoView({ block: "nearest" });
  say($("try-note"), note);
}
