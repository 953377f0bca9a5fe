// Step 4: the words that were learned, and a box that shows the original's suggestions beside the tuned model's.

import { call, sessionPath } from "./api.js";
import { $, el, fill, say } from "./dom.js";
import { state, watch } from "./state.js";
import { percent } from "./words.js";

const LAST_WORD = /(?<!\p{L})\p{L}[\p{L}\p{M}'’]*$/u;
const FIRST_LETTERS = 3;

let asking = false;

export function setUpCompare() {
  $("try").addEventListener("input", suggest);
  watch(({ version }) => [version?.version, version?.new_words], showNewWords);
  watch(
    ({ version }) => version?.version,
    ({ version }) => {
      $("compare").hidden = !version;
      $("try").value = "";
      showSuggestions([], []);
      suggest();
    },
  );
}

function showNewWords({ version }) {
  if (!version?.report.new_words) return fill($("new-words"));
  const chip = (word) =>
    el("button", { class: "chip", click: () => enter([...word].slice(0, FIRST_LETTERS).join("")) }, word);
  const words = version.new_words;
  fill(
    $("new-words"),
    el("h3", {}, "Words it learned"),
    words.length
      ? el(
          "div",
          { class: "row" },
          words.map(chip),
          el("span", { class: "quiet" }, "Press one to try its first letters."),
        )
      : el("p", { class: "quiet" }, "Their list is no longer kept, though the model still knows them."),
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
  const question = () => JSON.stringify([$("try").value, state.version?.version]);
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
  const body = prompt();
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
        title: `${percent(probability)} likely`,
        click: () => pick(word),
      },
      word,
    );
  fill($("old-words"), old.map(button));
  fill($("tuned-words"), tuned.map(button));
}
