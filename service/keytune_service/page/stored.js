// Step 2, afterwards: the imports, each of which can be taken back, and a search through the stored messages.

import { act, ask, complain, onPress } from "./actions.js";
import { call, sessionPath } from "./api.js";
import { $, el, fill, say } from "./dom.js";
import { change, state, watch } from "./state.js";
import { count, list, moment, number } from "./words.js";

const PAGE = 20;
const TYPING_PAUSE_MS = 300;
const LEARNED = "If a version has learned from it, the page will say so, and offer to delete that version.";

/** The `before` of each page up to the one shown, and that of the next. */
let pages = [null];
let next = null;
let newestSearch = null;

export function setUpStored() {
  let timer;
  $("stored-search").addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => turnTo([null]), TYPING_PAUSE_MS);
  });
  $("stored").addEventListener("toggle", () => turnTo([null]));
  onPress($("stored-next"), () => turnTo([...pages, next]));
  onPress($("stored-previous"), () => turnTo(pages.slice(0, -1)));
  onPress($("stored-retry"), () => turnTo(pages));
  watch(({ imports, story }) => [imports, story.noun], showImports);
  watch(
    ({ session }) => session.example_count,
    ({ session }) => {
      $("stored").hidden = !session.example_count;
      turnTo(session.example_count ? pages : [null]);
    },
  );
}

function showImports({ imports }) {
  function row({ id, name, created, examples, shared, repeated, senders }) {
    const title = name || "Pasted text";
    const about = [
      moment(created),
      count(examples + repeated, state.story.noun),
      repeated && `${examples ? number(repeated) : "all"} in an earlier import too`,
      senders.length && `by ${list(senders)}`,
    ];
    const click = ({ target }) => act(target, () => undo(id, title, examples, shared));
    return el(
      "li",
      {},
      el("span", {}, el("b", {}, title), el("small", {}, about.filter(Boolean).join(" · "))),
      el("button", { click, "aria-label": `Undo ${title}` }, "Undo"),
    );
  }
  $("imports-part").hidden = !imports.length;
  fill($("imports"), imports.map(row));
}

function effectOfUndo(examples, shared) {
  if (examples === shared) return `This deletes no ${state.story.noun}, since other imports hold them all.`;
  return withWarning(
    shared
      ? `This deletes ${count(examples - shared, state.story.noun)}. A later import holds the rest of what it added, so that stays.`
      : `This deletes the ${count(examples, state.story.noun)} that it added.`,
  );
}

async function undo(id, title, examples, shared) {
  if (!(await ask(`Take back “${title}”?`, effectOfUndo(examples, shared), "Take it back"))) return;
  await change("DELETE", sessionPath(`/imports/${id}`));
}

async function remove(number) {
  const text = "It is deleted for good, and left out of later imports.";
  if (!(await ask(`Remove this ${state.story.noun}?`, withWarning(text), "Remove it"))) return;
  await change("DELETE", sessionPath(`/examples/${number}`));
}

const withWarning = (text) => (state.versions.length ? `${text} ${LEARNED}` : text);

/** Nothing is fetched, or left on the page, while the list is folded away. */
async function turnTo(wanted) {
  const thisSearch = (newestSearch = Symbol());
  if (!$("stored").open || $("stored").hidden) return fill($("stored-list"));
  const query = new URLSearchParams({ q: $("stored-search").value.trim(), limit: PAGE });
  if (wanted.at(-1)) query.set("before", wanted.at(-1));
  const page = await call("GET", sessionPath(`/examples?${query}`)).catch((error) => ({ error }));
  if (thisSearch !== newestSearch) return;
  if (page.error || !$("stored-retry").hidden) complain($("messages"), page.error?.message ?? "");
  $("stored-retry").hidden = !page.error;
  if (page.error) return;
  if (!page.examples.length && wanted.length > 1) return turnTo(wanted.slice(0, -1));
  pages = wanted;
  next = page.next;
  showPage(page.examples);
}

function showPage(examples) {
  function row({ number, text }) {
    const click = ({ target }) => act(target, () => remove(number));
    const id = `stored-${number}`;
    const button = el("button", { click, class: "plain", "aria-describedby": id }, "Remove");
    return el("li", {}, el("span", { id, dir: "auto" }, text), button);
  }
  const first = (pages.length - 1) * PAGE;
  const range = `${first + 1} to ${first + examples.length}, the last added first.`;
  fill($("stored-list"), examples.map(row));
  say($("stored-status"), examples.length ? range : `No ${state.story.noun} holds that.`);
  $("stored-previous").hidden = pages.length === 1;
  $("stored-next").hidden = !next;
}
