// The owner's own lists: words to learn, words not to suggest, and the keyboard's personal dictionary.

import { act, onPress, onSubmit } from "./actions.js";
import { call, sessionPath } from "./api.js";
import { $, el, fill, say } from "./dom.js";
import { change, watch } from "./state.js";
import { startTraining } from "./training.js";
import { list } from "./words.js";

const LISTS = ["teach", "block", "dictionary"];
const OPPOSITE = { teach: "block", block: "teach" };

const same = (one, other) => one.toLowerCase() === other.toLowerCase();

let turn = Promise.resolve();

export function setUpLists() {
  for (const name of LISTS) {
    onSubmit($(`${name}-form`), async () => {
      const separator = name === "dictionary" ? /[,;\n]/ : /[,;\s]/;
      await addWords(name, $(`${name}-word`).value.split(separator));
      $(`${name}-word`).value = "";
    });
    watch(
      ({ words }) => words[name],
      ({ words }) => showList(name, words[name]),
    );
  }
  onPress($("lists-apply"), startTraining);
  watch(
    ({ story }) => story.lists,
    ({ story }) => {
      say($("lists-status"), story.lists.text);
      $("lists-apply").hidden = !story.lists.canApply;
    },
  );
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
    throw new Error(`${list(missing)} was left out: it is forgotten, or looks like a secret.`);
}

/** Edits take turns, each on the lists as the server has them, since a request replaces all three. */
function edit(alter) {
  const edited = turn.then(async () => {
    const words = await call("GET", sessionPath("/words"));
    alter(words);
    return change("PUT", sessionPath("/words"), words);
  });
  turn = edited.catch(() => {});
  return edited;
}

function showList(name, words) {
  function chip(word) {
    const remove = () => edit((all) => (all[name] = all[name].filter((other) => other !== word)));
    const click = ({ currentTarget }) => act(currentTarget, remove);
    return el("button", { class: "chip", click, "aria-label": `Remove ${word}`, dir: "auto" }, `${word} ×`);
  }
  fill($(`${name}-list`), words.map(chip));
}
