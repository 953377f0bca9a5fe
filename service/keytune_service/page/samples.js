// A few held-out prompts with their answers: of the version in use in step 4, and of a rejected run in step 3.

import { $, el, fill } from "./dom.js";
import { watch } from "./state.js";

export function setUpSamples() {
  watch(
    ({ story }) => story.samples,
    ({ story: { samples } }) => {
      fill($("samples"), samples.inUse && partsOf(samples.inUse));
      fill($("run-samples"), samples.rejected && partsOf(samples.rejected));
    },
  );
}

const partsOf = ({ title, about, answers }) => [
  el("h3", {}, title),
  el("p", { class: "quiet" }, about),
  ...answers.map(sampleOf),
];

function sampleOf({ prompt, wanted, before, after, matches }) {
  const mark = el("span", { class: matches ? "tag good" : "tag bad" }, matches ? "right" : "wrong");
  return el(
    "dl",
    { class: "sample" },
    part("Prompt", prompt),
    part("Wanted", wanted),
    part("Before", before),
    part(["After ", mark], after),
  );
}

/** A long text scrolls, so it must be able to take the focus. */
const part = (title, text) =>
  el("div", {}, el("dt", {}, title), el("dd", { class: "said", dir: "auto", tabindex: 0 }, text));
