// The owner's own lists: words to learn, words not to suggest, and the keyboard's personal dictionary.

import { act, ask, onPick, onPress, onSubmit } from "./actions.js";
import { call, sessionPath } from "./api.js";
import { $, el, fill, say } from "./dom.js";
import { change, watch } from "./state.js";
import { startTraining } from "./training.js";
import { count, list, number, same } from "./words.js";

const LISTS = ["teach", "block", "dictionary"];
const OPPOSITE = { teach: "block", block: "teach" };

// Learning a phrase is learning its words. Blocking them all would do harm, so the server refuses the phrase.
const SEPARATORS = { teach: /[,;\s]/, block: /[,;]/ };
const LEFT_OUT = {
  repeated: "already there",
  private: "forgotten, or like a secret",
  over_limit: "past the limit of 1,000",
};
const MOST_NAMED = 3;

let turn = Promise.resolve();

export function setUpLists() {
  for (const name of LISTS) {
    onSubmit($(`${name}-form`), async () => {
      const typed = $(`${name}-word`).value;
      if (name === "dictionary") await sendDictionary(typed, "typed.csv");
      else await addWords(name, typed.split(SEPARATORS[name]));
      $(`${name}-word`).value = "";
    });
    watch(
      ({ words }) => words[name],
      ({ words }) => showList(name, words[name]),
    );
  }
  setUpDictionary();
  onPress($("lists-apply"), startTraining);
  watch(
    ({ story }) => story.lists,
    ({ story }) => {
      say($("lists-status"), story.lists.text);
      $("lists-apply").hidden = !story.lists.canApply;
    },
  );
}

function setUpDictionary() {
  onPick($("dictionary-choose"), $("dictionary-file"), addDictionaryFiles);
  // The field would join the lines of a file's text.
  $("dictionary-word").addEventListener("paste", (event) => {
    const text = event.clipboardData.getData("text");
    if (!text.trim().includes("\n")) return;
    event.preventDefault();
    act(event.target.form.querySelector("button"), () => sendDictionary(text, ""));
  });
  onPress($("dictionary-empty"), async () => {
    if (await ask("Empty the dictionary?", "The one on your keyboard stays as it is.", "Empty it"))
      await edit((words) => (words.dictionary = []));
  });
  watch(
    ({ words }) => words.dictionary,
    ({ words }) => {
      $("dictionary-empty").hidden = !words.dictionary.length;
      say($("dictionary-status"), "");
    },
  );
}

export const addDictionaryFiles = (files) =>
  act($("dictionary-choose"), async () => {
    for (const file of files) await sendDictionary(file, file.name);
  });

/** The server reads a file or a text, as the terminal does. */
async function sendDictionary(content, name) {
  const path = sessionPath(`/words/dictionary?${new URLSearchParams({ name: name.slice(-255) })}`);
  let outcome = "";
  say($("dictionary-status"), "Reading…");
  try {
    outcome = outcomeOf(await inTurn(() => change("POST", path, new Blob([content]))));
  } finally {
    say($("dictionary-status"), outcome);
  }
}

export function outcomeOf(receipt) {
  const leftOut = Object.entries(LEFT_OUT)
    .filter(([reason]) => receipt[reason])
    .map(([reason, text]) => `${number(receipt[reason])} ${text}`);
  if (receipt.too_long.length) leftOut.push(`${named(receipt.too_long)}, too long for the keyboard`);
  if (!receipt.added && !leftOut.length) return "It holds no words.";
  const added = `Added ${count(receipt.added, "word")}.`;
  return leftOut.length ? `${added} Left out: ${leftOut.join("; ")}.` : added;
}

function named(entries) {
  const quoted = entries.slice(0, MOST_NAMED).map((entry) => `“${entry}”`);
  const others = entries.length - quoted.length;
  return list(others ? [...quoted, count(others, "other")] : quoted);
}

/** A word moves over from the opposite list. */
export async function addWords(name, given) {
  const added = given.map((word) => word.trim()).filter(Boolean);
  const opposite = OPPOSITE[name];
  let expected;
  const stored = await edit((words) => {
    const isNew = (word, place) => ![...words[name], ...added.slice(0, place)].some((old) => same(old, word));
    words[name].push(...added.filter(isNew));
    expected = words[name].length;
    if (opposite) words[opposite] = words[opposite].filter((old) => !added.some((word) => same(old, word)));
  });
  const missing = added.filter((word) => !stored[name].some((kept) => same(kept, word)));
  if (missing.length && stored[name].length < expected)
    throw new Error(missing.map((word) => `${word} was left out: it is forgotten, or looks like a secret.`).join(" "));
}

/** On the lists as the server has them. */
function edit(alter) {
  return inTurn(async () => {
    const words = await call("GET", sessionPath("/words"));
    alter(words);
    return change("PUT", sessionPath("/words"), words);
  });
}

/** Changes take turns, since an edit replaces all three lists. */
function inTurn(work) {
  const done = turn.then(work);
  turn = done.catch(() => {});
  return done;
}

function showList(name, words) {
  function chip(word) {
    const remove = () => edit((all) => (all[name] = all[name].filter((other) => other !== word)));
    const click = ({ currentTarget }) => act(currentTarget, remove);
    return el("button", { class: "chip", click, "aria-label": `Remove ${word}`, dir: "auto" }, `${word} ×`);
  }
  fill($(`${name}-list`), words.map(chip));
}
