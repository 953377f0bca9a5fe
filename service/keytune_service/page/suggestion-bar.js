// keytune's own suggestions, above the keys.

import { keepAnswered } from "./asking.js";
import { spaceCorrects } from "./autocorrect.js";
import { wordAtCaret } from "./caret.js";
import { $, fill, say } from "./dom.js";
import { state, watch } from "./state.js";
import { choice, fillStrip } from "./strip.js";
import { answerFor, knowledge } from "./suggester.js";
import { onChange, text } from "./text-box.js";
import { percent } from "./words.js";

const PLACES = 3;

/** The first answer takes seconds and memory, so nothing is asked until the bar is seen or the box is used. */
let isWanted = false;

export function setUpSuggestionBar() {
  const update = keepAnswered(question, ask, show);
  new IntersectionObserver((entries) => {
    isWanted ||= entries.some(({ isIntersecting }) => isIntersecting);
    update();
  }).observe($("own-words"));
  onChange(() => {
    isWanted ||= text() !== "";
    update();
  });
  watch(knowledge, () => {
    fill($("own-words")); // its words may have been deleted or blocked
    update();
  });
}

function question() {
  if (!state.version || state.story.isChat || !isWanted) return null;
  const word = wordAtCaret();
  return { word, corrects: spaceCorrects(word), knowledge: knowledge() };
}

function ask({ word }) {
  $("own-words").ariaBusy = "true";
  return answerFor(word).finally(() => ($("own-words").ariaBusy = null));
}

function show({ answer, problem }, { word, corrects }) {
  say($("own-problem"), problem ? `keytune has no suggestions of its own. ${problem}` : "");
  fillStrip($("own-words"), answer ? buttons(answer, word, corrects) : []);
}

/** As on a phone, a correction stands in the middle, after the letters as they were typed. */
function buttons({ suggestions, autocorrect, joins }, asked, corrects) {
  const plain = (suggestion) => choice(suggestion, asked, { title: `${percent(suggestion.probability)} likely` });
  if (!corrects || !autocorrect) return suggestions.map(plain);
  const others = suggestions.filter(({ word }) => word !== autocorrect && word !== asked.typed);
  return [
    choice({ word: asked.typed }, asked, { title: "Keep it as typed" }, `“${asked.typed}”`),
    choice({ word: autocorrect, joins }, asked, { class: "marked", title: "Space puts this in" }),
    ...others.map(plain),
  ].slice(0, PLACES);
}
