// The blocked words, spelled out for the keyboard's Word Blacklist.

import { call, sessionPath } from "./api.js";
import { $, el, fill } from "./dom.js";
import { watch } from "./state.js";

let newest = null;

export function setUpBlacklist() {
  watch(({ words, session }) => [words.block, session.example_count, session.model], showBlacklist);
}

async function showBlacklist({ words: { block } }) {
  $("blacklist").hidden = $("blacklist-step").hidden = !block.length;
  const asked = (newest = block.length ? spellings() : []);
  const lines = await asked;
  if (asked !== newest) return;
  fill(
    $("blacklist-words"),
    lines.map((line) => el("li", { dir: "auto" }, line)),
  );
}

/** A line for each word, with its letter cases. */
async function spellings() {
  try {
    const { words } = await call("GET", sessionPath("/words/blacklist"));
    const lines = new Map();
    for (const word of words) lines.set(word.toLowerCase(), [...(lines.get(word.toLowerCase()) ?? []), word]);
    return [...lines.values()].map((same) => same.join(", "));
  } catch (error) {
    return [`The list could not be made. ${error.message}`];
  }
}
