// Step 4, for a chat model: a box in which to ask the original and the version in use. Nothing of it is stored.

import { onSubmit } from "./actions.js";
import { sessionPath, stream } from "./api.js";
import { $, fill, say } from "./dom.js";
import { state, watch } from "./state.js";

const MAX_TOKENS = 512;

let asking = new AbortController();

export function setUpAskIt() {
  onSubmit($("ask-form"), askBoth);
  $("ask-stop").addEventListener("click", () => asking.abort());
  $("ask-prompt").addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("ask-form").requestSubmit();
  });
  watch(
    ({ version, story }) => [version?.version, story.isChat],
    ({ version, story }) => {
      $("ask").hidden = !(version && story.isChat);
      say($("ask-tuned-title"), version ? `Version ${version.version}` : "");
      clear();
    },
  );
}

function clear() {
  asking.abort();
  $("ask-answers").hidden = true;
  for (const id of ["ask-original", "ask-original-note", "ask-tuned", "ask-tuned-note"]) fill($(id));
}

/** One after the other, since they share the cores. */
async function askBoth() {
  const asked = question();
  clear();
  const { signal } = (asking = new AbortController());
  $("ask-answers").hidden = $("ask-stop").hidden = false;
  try {
    await write("ask-tuned", { ...asked, version: state.version.version }, signal);
    await write("ask-original", { ...asked, version: 0 }, signal);
  } catch (error) {
    if (signal.aborted) return;
    $("ask-answers").hidden = !$("ask-tuned").textContent;
    throw error;
  } finally {
    $("ask-stop").hidden = true;
  }
}

function question() {
  const content = $("ask-prompt").value;
  if ($("ask-plain").checked) return { prompt: content };
  const system = $("ask-system").value;
  return { messages: [system && { role: "system", content: system }, { role: "user", content }].filter(Boolean) };
}

async function write(id, asked, signal) {
  const body = { ...asked, max_tokens: MAX_TOKENS, stream: true };
  $(id).ariaBusy = "true";
  try {
    for await (const { piece, generation, problem } of stream(sessionPath("/generate"), body, signal)) {
      if (problem) throw new Error(problem.detail);
      if (piece) $(id).append(piece);
      if (generation) say($(`${id}-note`), noteOn(generation));
    }
  } finally {
    $(id).ariaBusy = null;
  }
}

function noteOn({ text, finished }) {
  if (!finished) return "It was cut off here.";
  return text ? "" : "It gave no answer.";
}
