// Step 2: pasted text and files wait as drafts, and are stored only once the person has seen what would be.

import { complain, onPick, onPress } from "./actions.js";
import { call, sessionPath } from "./api.js";
import { $, el, fill, say } from "./dom.js";
import { previewOf, summaryOf } from "./preview.js";
import { change, watch } from "./state.js";
import { count, number } from "./words.js";

const TYPING_PAUSE_MS = 300;

/** Each is `{name, data, pasted?, sender?}`. The first is the one shown. */
let drafts = [];
let lastSender = "";
let newestCheck = null;

export function setUpMessages() {
  let timer;
  $("paste").addEventListener("input", () => {
    clearTimeout(timer);
    newestCheck = null;
    $("draft-add").hidden = true; // it would add the text as it was
    timer = setTimeout(offerPasted, TYPING_PAUSE_MS);
  });
  onPick($("messages-choose"), $("messages-file"), offerFiles);
  $("senders").addEventListener("change", ({ target }) => {
    lastSender = drafts[0].sender = target.value;
    check(drafts[0]);
  });
  onPress($("draft-add"), async () => {
    const [draft] = drafts;
    await change("POST", importPath(draft), draft.data);
    dismiss(draft);
  });
  onPress($("draft-discard"), () => dismiss(drafts[0]));
  watch(({ session }) => [session.example_count, session.new_examples], showTotal);
}

export function offerFiles(files) {
  drafts = [...files.map((file) => ({ name: file.name, data: file })), ...drafts];
  showFirst();
  $("draft-name").focus();
}

export function discardDrafts() {
  drafts = [];
  lastSender = $("paste").value = "";
  showFirst();
}

/** For when the answer may have changed. */
export const checkDraftAgain = () => showFirst();

function offerPasted() {
  const text = $("paste").value;
  drafts = drafts.filter(({ pasted }) => !pasted);
  if (text.trim()) drafts.unshift({ name: "Pasted text", data: new Blob([text]), pasted: true });
  showFirst();
}

function dismiss(draft) {
  drafts = drafts.filter((other) => other !== draft);
  if (draft.pasted && !drafts.some(({ pasted }) => pasted)) $("paste").value = "";
  showFirst();
}

function showFirst() {
  const [draft, ...others] = drafts;
  newestCheck = null;
  $("draft").hidden = !draft;
  $("draft-senders").hidden = true;
  fill($("senders"));
  fill($("draft-preview"));
  complain($("messages"), "");
  say($("draft-name"), draft ? draft.name + (others.length ? ` (${others.length} more to come)` : "") : "");
  if (draft) check(draft);
}

async function check(draft) {
  const thisCheck = (newestCheck = Symbol());
  $("draft-add").hidden = true;
  fill($("draft-preview"));
  say($("draft-summary"), "Reading…");
  let receipt;
  try {
    if (!draft.data.size) throw new Error("This file is empty.");
    receipt = await call("POST", importPath(draft, { dry_run: true, preview: true }), draft.data);
  } catch (error) {
    if (thisCheck !== newestCheck) return;
    say($("draft-summary"), "");
    const tooLarge = "This file is too large. Export the chat without media, or split the file.";
    return complain($("messages"), error.status === 413 ? tooLarge : error.message);
  }
  if (thisCheck !== newestCheck) return;
  if (!receipt.preview && Object.hasOwn(receipt.senders, lastSender)) {
    draft.sender = lastSender;
    return check(draft);
  }
  if ($("draft-senders").hidden) showSenders(receipt.senders, draft.sender);
  say($("draft-summary"), receipt.preview ? summaryOf(receipt) : "");
  fill($("draft-preview"), receipt.preview && previewOf(receipt));
  say($("draft-add"), `Add ${count(receipt.added, "message")}`);
  $("draft-add").hidden = !receipt.added;
}

function showSenders(senders, chosen) {
  const people = Object.entries(senders).sort((a, b) => b[1] - a[1]);
  // A lone sender is shown too, since it may be the other side of a chat.
  const choice = ([name, messages]) =>
    el(
      "label",
      {},
      el("input", {
        type: "radio",
        name: "sender",
        value: name,
        checked: name === chosen || people.length === 1,
      }),
      el("span", {}, el("b", {}, name), el("small", {}, count(messages, "message"))),
    );
  fill($("senders"), people.map(choice));
  $("draft-senders").hidden = !people.length;
}

function importPath({ sender = "" }, options = {}) {
  return sessionPath(`/imports?${new URLSearchParams({ sender, ...options })}`);
}

function showTotal({ session: { example_count: total, new_examples: fresh } }) {
  const news = fresh && fresh < total ? `, ${number(fresh)} of them not learned yet` : "";
  const text = total
    ? `You have added ${count(total, "message")}${news}.`
    : "A few hundred are a start, and a few thousand are better. You see what will be used before it is stored.";
  say($("messages-total"), text);
}
