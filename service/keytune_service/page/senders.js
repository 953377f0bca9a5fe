// Asking which of a chat's senders is the person, and remembering the answer.

import { $, el, fill, say } from "./dom.js";
import { state } from "./state.js";
import { count } from "./words.js";

const SHOWN_AT_FIRST = 6;

/** The names that were ticked last. Those of earlier imports come from the server. */
let picked = [];

export const ownNames = () => [...picked, ...state.imports.flatMap(({ senders }) => senders)];

export function forgetNames() {
  picked = [];
}

export function setUpSenders(onChoice) {
  $("senders").addEventListener("change", () => {
    picked = [...$("senders").querySelectorAll(":checked")].map(({ value }) => value);
    onChoice(picked);
  });
  $("senders-more").addEventListener("click", () => {
    const rest = [...$("senders").querySelectorAll("label[hidden]")];
    rest.forEach((label) => (label.hidden = false));
    rest[0].control.focus();
    $("senders-more").hidden = true;
  });
}

export function hideSenders() {
  $("draft-senders").hidden = true;
  fill($("senders"));
}

/** A list that is there already stays, and so keeps the focus. */
export function showSenders({ senders, files }, chosen) {
  const people = Object.entries(senders).sort((a, b) => b[1] - a[1]);
  // Each of several chats may have another name for the same person.
  const isSeveral = files.filter((file) => Object.keys(file.senders).length).length > 1;
  const type = isSeveral ? "checkbox" : "radio";
  if ($("draft-senders").hidden) {
    const choices = people.map(([name, messages], rank) => {
      const checked = chosen.includes(name);
      return el(
        "label",
        { hidden: rank >= SHOWN_AT_FIRST && !checked },
        el("input", { type, name: "sender", value: name, checked }),
        el("span", {}, el("b", {}, name), el("small", {}, count(messages, "message"))),
      );
    });
    const more = choices.filter((label) => label.hidden).length;
    fill($("senders"), choices);
    say($("senders-more"), `Show ${count(more, "more name")}`);
    $("senders-more").hidden = !more;
    $("senders-several").hidden = !isSeveral;
    $("draft-senders").hidden = !people.length;
  } else if (isSeveral) {
    for (const input of $("senders").querySelectorAll("input")) input.type = type;
    $("senders-several").hidden = false;
  }
}
