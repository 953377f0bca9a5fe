// What FUTO Keyboard gets from the original and from the tuned model, for the word in the try-it box.

import { call, sessionPath } from "./api.js";
import { keepAnswered } from "./asking.js";
import { wordAtCaret } from "./caret.js";
import { $, fill, say } from "./dom.js";
import { state, watch } from "./state.js";
import { choice, fillStrip } from "./strip.js";
import { onChange } from "./text-box.js";
import { percent } from "./words.js";

export function setUpAppSuggestions() {
  const update = keepAnswered(question, ask, show);
  onChange(update);
  watch(
    ({ version, words }) => [version?.version, words],
    ({ version }) => {
      say($("new-title"), version ? `Version ${version.version}` : "");
      fill($("old-words"));
      fill($("tuned-words"));
      update();
    },
  );
}

export async function suggestionsOf(version, asked) {
  const body = { ...asked, dictionary: state.words.dictionary, version };
  return (await call("POST", sessionPath("/predict"), body)).suggestions;
}

function question() {
  if (!state.version || state.story.isChat) return null;
  const { context, typed } = wordAtCaret();
  return { word: { context, typed }, version: state.version.version, words: state.words };
}

const ask = ({ word, version }) => Promise.all([suggestionsOf(0, word), suggestionsOf(version, word)]);

function show({ answer: [old, tuned] = [[], []], problem }, asked) {
  const known = old.map(({ word }) => word);
  const button = ({ word, probability }) =>
    choice({ word }, asked.word, {
      class: known.includes(word) ? false : "new",
      title: probability ? `${percent(probability)} likely` : "From your dictionary",
    });
  fillStrip($("old-words"), old.map(button));
  fillStrip($("tuned-words"), tuned.map(button));
  say($("try-problem"), problem ? `There are no suggestions. ${problem}` : "");
}
