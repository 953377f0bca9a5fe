// The chart of training and held-out loss. It is drawn at its real size, so its text is the same at any width.

import { fill, svg } from "./dom.js";
import { number } from "./words.js";

const MARGIN = { top: 10, right: 8, bottom: 24, left: 36 };
const PIXELS_A_POINT = 3;

/** `steps` and `checks` are step and eval events. `before` is the original's held-out loss, if any. The axis reaches to `lastStep`. */
export function drawChart(chart, steps, checks, before, lastStep) {
  const { width, height } = chart.getBoundingClientRect();
  if (!width) return;
  const [left, right, bottom] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
  const training = thinned(steps, width / PIXELS_A_POINT);
  const losses = [...training, ...checks].map(({ loss }) => loss).concat(before ?? []);
  const levels = ticks(Math.min(...losses), Math.max(...losses), 4);
  const end = Math.max(lastStep, steps.at(-1).step);

  const x = (step) => left + ((right - left) * step) / end;
  const y = (loss) => bottom - ((bottom - MARGIN.top) * (loss - levels[0])) / (levels.at(-1) - levels[0]);
  const rule = (kind, loss) => svg("line", { class: kind, x1: left, x2: right, y1: y(loss), y2: y(loss) });
  const curve = (kind, points) =>
    svg("polyline", {
      class: kind,
      points: points.map(({ step, loss }) => `${x(step)},${y(loss)}`).join(" "),
    });
  const dot = (kind, { step, loss }) => svg("circle", { class: kind, cx: x(step), cy: y(loss), r: 4 });
  const label = (text, x, y, anchor) => svg("text", { x, y, "text-anchor": anchor }, text);

  fill(
    chart,
    levels.flatMap((loss) => [rule("grid", loss), label(number(loss), left - 6, y(loss) + 4, "end")]),
    label("start", left, height - 4, "start"),
    label(`step ${number(end)}`, right, height - 4, "end"),
    before && rule("before", before),
    curve("training", training),
    dot("training", training.at(-1)),
    curve("held-out", checks),
    checks.map((check) => dot("held-out", check)),
  );
  const fall = (from, to) => `from ${from.toFixed(2)} to ${to.toFixed(2)}`;
  const heldOut = checks.length ? `, and held-out loss ${fall(before ?? checks[0].loss, checks.at(-1).loss)}` : "";
  chart.ariaLabel = `Training loss went ${fall(training[0].loss, training.at(-1).loss)}${heldOut}.`;
}

/** At most about `most` points, each the mean of its steps. */
function thinned(steps, most) {
  const size = Math.ceil(steps.length / most);
  const points = [];
  for (let start = 0; start < steps.length; start += size) {
    const group = steps.slice(start, start + size);
    const sum = group.reduce((total, step) => total + (step.mean_loss ?? step.loss), 0);
    points.push({ step: group.at(-1).step, loss: sum / group.length });
  }
  return points;
}

/** Round numbers that enclose `low` and `high` in about `gaps` gaps. */
function ticks(low, high, gaps) {
  const rough = Math.max(high - low, 0.1) / gaps;
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power;
  const [first, last] = [Math.floor(low / gap), Math.floor(high / gap) + 1];
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * gap);
}
