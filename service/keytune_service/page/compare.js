// Step 4: the words that were learned, and a box that shows the original's suggestions beside the tuned model's.

import { act } from "./actions.js";
import { call, sessionPath } from "./api.js";
import { $, el, fill, say } from "./dom.js";
import { addWords } from "./lists.js";
import { state, watch } from "./state.js";
import { startTraining } from "./training.js";
import { percent } from "./words.js";

const LAST_WORD = /(?<!\p{L})\p{L}[\p{L}\p{M}'’]*$/u;
const FIRST_LETTERS = 3;

let asking = false;

export function setUpCompare() {
  $("try").addEventListener("input", suggest);
  watch(
    ({ version, words, story }) => [version?.version, version?.new_words, words.block, story.lists],
    showNewWords,
  );
  watch(({ words }) => words.dictionary, suggest);
  watch(
    ({ version }) => version?.version,
    ({ version }) => {
      $("compare").hidden = !version;
      say($("new-title"), version ? `Version ${version.version}` : "");
      $("try").value = "";
      showSuggestions([], []);
      suggest();
    },
  );
}

function showNewWords({ version, words: { block }, story }) {
  if (!version?.report.new_words) return fill($("new-words"));
  const rows = version.new_words.map((word) => wordRow(word, block.includes(word)));
  const hint = "Press one to try its first letters.";
  const wiped = "Their list is no longer kept, though the model still knows them.";
  const click = ({ target }) => act(target, startTraining);
  const canApply = story.lists.canApply && block.length > 0;
  fill(
    $("new-words"),
    el("h3", {}, "Words it learned"),
    el("p", { class: "quiet" }, rows.length ? hint : wiped),
    el("ul", { class: "learned" }, rows),
    canApply && el("div", { class: "row" }, el("button", { click }, "Block them now")),
  );
}

function wordRow(word, isBlocked) {
  const tryIt = () => enter([...word].slice(0, FIRST_LETTERS).join(""));
  const click = ({ target }) => act(target, () => addWords("block", [word]));
  return el(
    "li",
    {},
    el("button", { class: "chip", click: tryIt }, word),
    isBlocked
      ? el("span", { class: "tag" }, "to be blocked")
      : el("button", { class: "plain", click, "aria-label": `Don't suggest ${word}` }, "Don't suggest"),
  );
}

function enter(text) {
  $("try").value = text;
  $("try").focus();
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
  const question = () => JSON.stringify([$("try").value, state.version?.version, state.words.dictionary]);
  if (asking || !state.version) return;
  asking = true;
  const asked = question();
  const { old = [], tuned = [], problem = "" } = await answers();
  asking = false;
  if (question() !== asked) return suggest();
  showSuggestions(old, tuned);
  say($("try-problem"), problem);
}

async function answers() {
  const body = { ...prompt(), dictionary: state.words.dictionary };
  const of = async (version) =>
    (await call("POST", sessionPath("/predict"), { ...body, version })).suggestions;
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
