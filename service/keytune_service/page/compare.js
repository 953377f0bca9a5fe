// Step 4: the words that were learned, and a box that shows the original's suggestions beside the tuned model's.

import { act } from "./actions.js";
import { call, sessionPath } from "./api.js";
import { $, el, fill, say } from "./dom.js";
import { addWords } from "./lists.js";
import { state, watch } from "./state.js";
import { startTraining } from "./training.js";
import { percent, same } from "./words.js";

const LAST_WORD = /(?<!\p{L})\p{L}[\p{L}\p{M}'’]*$/u;

let asking = false;
let pressed = null;

export function setUpCompare() {
  $("try").addEventListener("input", () => afterTyping(""));
  watch(
    ({ version, words, story }) => [version?.version, version?.new_words, version?.passed_over, words.block, story.lists],
    showNewWords,
  );
  watch(({ words }) => words, () => afterTyping(""));
  watch(
    ({ version }) => version?.version,
    ({ version }) => {
      $("compare").hidden = !version;
      say($("new-title"), version ? `Version ${version.version}` : "");
      $("try").value = "";
      showSuggestions([], []);
      afterTyping("");
    },
  );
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
  const isWaiting = canApply && block.length > (version.lists?.block.length ?? 0);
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

function enter(text, note = "") {
  $("try").value = text;
  $("try").focus();
  afterTyping(note);
}

function afterTyping(note) {
  pressed = null;
  say($("try-note"), note);
  suggest();
}

/** The text before the word that is being typed, and that word's letters so far. */
function prompt() {
  const text = $("try").value;
  const typed = text.match(LAST_WORD)?.[0] ?? "";
  return { context: text.slice(0, text.length - typed.length), typed };
}

/** One question at a time. If the box has changed meanwhile, the answer is dropped and it asks again. */
async function suggest() {
  const question = () => JSON.stringify([$("try").value, state.version?.version, state.words]);
  if (asking || !state.version) return;
  asking = true;
  const asked = question();
  const { old = [], tuned = [], problem = "" } = await answers();
  asking = false;
  if (question() !== asked) return suggest();
  showSuggestions(old, tuned);
  say($("try-problem"), problem);
}

async function suggestionsOf(version, asked) {
  const body = { ...asked, dictionary: state.words.dictionary, version };
  return (await call("POST", sessionPath("/predict"), body)).suggestions;
}

async function answers() {
  const of = (version) => suggestionsOf(version, prompt());
  try {
    const [old, tuned] = await Promise.all([of(0), of(state.version.version)]);
    return { old, tuned };
  } catch (error) {
    return { problem: `There are no suggestions. ${error.message}` };
  }
}

function showSuggestions(old, tuned) {
  const known = old.map(({ word }) => word);
  const pick = (word) => enter(`${prompt().context.replace(/[^\s"(-]$/, "$& ")}${word} `);
  const button = ({ word, probability }) =>
    el(
      "button",
      {
        class: known.includes(word) ? false : "new",
        title: probability ? `${percent(probability)} likely` : "From your dictionary",
        click: () => pick(word),
      },
      word,
    );
  fill($("old-words"), old.map(button));
  fill($("tuned-words"), tuned.map(button));
}
