// Asking which of a chat's senders is the person. The controls are drawn from a choice, and never hold one.

import { $, el, fill, say } from "./dom.js";
import { state } from "./state.js";
import { count, list } from "./words.js";

const SHOWN_AT_FIRST = 6;
const NOBODY = "(nobody)";
const EVERYONE = "(all)";

/** The receipt and the choice that are shown. A choice is `{names, byChat}`, where `byChat` maps a file to a name. */
let shown = null;
let onChoice;

export const choiceOf = (names) => ({ names, byChat: new Map() });

/** The values of `sender`. An empty choice is not the same as none, which would take a lone sender. */
export const sendersOf = ({ names, byChat }) => [
  ...(names.length ? names : [NOBODY]),
  ...[...byChat].map(([file, name]) => `${name} in ${file}`),
];

/** The names of the imports that are stored, so a name that was ticked by mistake goes with its import. */
export const ownNames = () => new Set(state.imports.flatMap(({ senders }) => senders));

/** Those that are surely the person's here too: none, if a chat has two of them or is named after one. */
export function knownNames({ senders, files }) {
  const own = ownNames();
  const isUnsure = (file) =>
    own.has(file.other_party) || Object.keys(file.senders).filter((name) => own.has(name)).length > 1;
  return files.some(isUnsure) ? [] : Object.keys(senders).filter((name) => own.has(name));
}

/** The chats in which the server did not take a ticked name, since it may be someone else's there. */
export const unclearChats = ({ files }, { names, byChat }) =>
  files.filter(
    ({ name, senders, chosen }) =>
      !chosen.length && !byChat.has(name) && names.some((ticked) => Object.hasOwn(senders, ticked)),
  );

export function setUpSenders(listener) {
  onChoice = listener;
  $("senders").addEventListener("change", () => {
    const names = [...$("senders").querySelectorAll(":checked")].map(({ value }) => value);
    const isUnticked = (name) => shown.choice.names.includes(name) && !names.includes(name);
    choose({ names, byChat: new Map([...shown.choice.byChat].filter(([, name]) => !isUnticked(name))) });
  });
  $("senders-more").addEventListener("click", () => {
    const rest = [...$("senders").querySelectorAll("label[hidden]")];
    rest.forEach((label) => (label.hidden = false));
    rest[0].control.focus();
    $("senders-more").hidden = true;
  });
  $("senders-chats").addEventListener("toggle", showChats);
}

export function hideSenders() {
  shown = null;
  $("draft-senders").hidden = true;
  $("senders-chats").open = false;
  fill($("senders"));
  fill($("senders-by-chat"));
  say($("senders-hint"), "");
}

/** The controls are made once for a draft, so that they keep the focus. */
export function showSenders(receipt, choice) {
  if (!shown) makeNames(receipt, choice);
  shown = { receipt, choice };
  for (const input of $("senders").querySelectorAll("input"))
    input.checked = choice.names.includes(input.value);
  const apart = [...new Set(choice.byChat.values())].filter((name) => name !== NOBODY);
  say($("senders-apart"), apart.length ? `: you chose ${list(apart)}` : "");
  if (unclearChats(receipt, choice).length) $("senders-chats").open = true;
  showChats();
}

function choose(choice) {
  shown.choice = choice;
  onChoice(choice);
}

const chatsIn = ({ files }) => files.filter(({ senders }) => Object.keys(senders).length);

function makeNames(receipt, { names }) {
  const people = Object.entries(receipt.senders).sort((a, b) => b[1] - a[1]);
  // Each of several files may have another name for the person, or none.
  const isSeveral = receipt.files.filter(({ format }) => format).length > 1;
  const column = receipt.files.find((file) => file.sender_column)?.sender_column;
  const option = (value, title, detail, hidden) =>
    el(
      "label",
      { hidden },
      el("input", { type: isSeveral || column ? "checkbox" : "radio", name: "sender", value }),
      el("span", {}, el("b", {}, title), el("small", {}, detail)),
    );
  const options = people.map(([name, messages], rank) =>
    option(name, name, count(messages, "message"), rank >= SHOWN_AT_FIRST && !names.includes(name)),
  );
  const more = options.filter((label) => label.hidden).length;
  fill($("senders"), options, column && option(EVERYONE, "All of them", "I wrote every row", false));
  say($("senders-more"), `Show ${count(more, "more name")}`);
  const hints = [
    column && `The column “${column}” seems to say who wrote each message.`,
    isSeveral && "These are several files. Tick every name of yours.",
  ];
  say($("senders-hint"), hints.filter(Boolean).join(" "));
  $("senders-more").hidden = !more;
  $("senders-chats").hidden = chatsIn(receipt).length < 2;
  $("draft-senders").hidden = !people.length;
}

/** Each chat shows whose messages the server took. An export can have thousands, so they wait to be unfolded. */
function showChats() {
  if (!shown || !$("senders-chats").open) return;
  const chats = chatsIn(shown.receipt);
  if (!$("senders-by-chat").children.length) fill($("senders-by-chat"), chats.map(chatRow));
  const unclear = new Set(unclearChats(shown.receipt, shown.choice));
  $("senders-by-chat")
    .querySelectorAll("select")
    .forEach((select, index) => {
      const { chosen } = chats[index];
      const isUnclear = unclear.has(chats[index]);
      const isOne = !isUnclear && chosen.length < 2;
      Object.assign(select.options[0], { hidden: isOne, text: isUnclear ? "Choose…" : list(chosen) });
      select.value = isOne ? (chosen[0] ?? NOBODY) : "";
      select.ariaInvalid = String(isUnclear);
    });
}

function chatRow({ name: file, senders }) {
  const title = file.slice(file.indexOf("/") + 1); // without the zip file's own name
  function change({ target }) {
    choose({ names: shown.choice.names, byChat: new Map(shown.choice.byChat).set(file, target.value) });
  }
  const select = el(
    "select",
    { change, "aria-label": `You in ${title}` },
    el("option", { value: "", disabled: true }),
    Object.keys(senders).map((name) => el("option", { value: name }, name)),
    el("option", { value: NOBODY }, "None of these"),
  );
  return el("li", {}, el("span", {}, title), select);
}
