// Step 4: how the version in use did in its test.

import { $, callout, el, fill } from "./dom.js";
import { shown, tilesOf, trend } from "./figures.js";
import { watch } from "./state.js";

export function setUpVerdict() {
  watch(
    ({ story }) => story.verdict,
    ({ story: { verdict } }) =>
      fill($("verdict"), verdict.waiting ? el("p", { class: "quiet" }, verdict.waiting) : partsOf(verdict)),
  );
}

function partsOf(verdict) {
  const { name, rival, generalRival, headline, explanation, method, remarks, summary } = verdict;
  const { figures, labels, headings } = verdict;
  const tiles = tilesOf(figures).map((figure) => tile(figure, figures[figure], labels));
  const all = Object.entries(figures);
  const isGeneral = ([figure]) => figure.startsWith("general");
  const own = all.filter((entry) => !isGeneral(entry));
  return [
    el("p", { class: "headline" }, headline),
    el("p", { class: "quiet" }, explanation),
    tiles.length > 0 && el("dl", { class: "tiles" }, tiles),
    method && el("p", { class: "quiet" }, method),
    ...remarks.map((remark) => callout("", "", remark)),
    el(
      "details",
      {},
      el("summary", {}, "All the figures"),
      el("p", {}, summary),
      table([headings[0], rival, name, "Change"], own, labels),
      table([headings[1], generalRival, name, "Change"], all.filter(isGeneral), labels),
    ),
  ];
}

function tile(name, figure, labels) {
  const change = trend(name, figure);
  return el(
    "div",
    {},
    el("dt", {}, labels[name]),
    el(
      "dd",
      {},
      el("span", { class: "quiet" }, `${shown(name, figure.before, 1)} → `),
      shown(name, figure.after, 1),
    ),
    el("dd", { class: change === "better" ? "tag good" : "tag" }, change),
  );
}

function table(headings, figures, labels) {
  const row = (tag, cells) =>
    el(
      "tr",
      {},
      cells.map((cell) => el(tag, {}, cell)),
    );
  const rows = figures.map(([name, figure]) =>
    row("td", [
      labels[name] ?? name,
      shown(name, figure.before, 1),
      shown(name, figure.after, 1),
      trend(name, figure),
    ]),
  );
  return rows.length > 0 && el("table", {}, row("th", headings), rows);
}
