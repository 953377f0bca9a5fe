// What the newest run's events have said so far. Types and fields that are not named here are ignored.

const RENDER_MS = 200;

const blank = (run) => ({ run, steps: [], checks: [], notices: [], status: null });

/** `seq` is the last event seen, of any run. */
export const trace = { seq: 0, ...blank(null) };

const watchers = [];
let timer = null;

/** Calls `render` after new events, but seldom, since the browser may share its cores with the training. */
export function watchTrace(render) {
  watchers.push(render);
}

export function record(event) {
  if (event.run !== trace.run) Object.assign(trace, blank(event.run));
  trace.seq = event.seq;
  if (event.type === "step") {
    const startsAgain = event.step <= trace.steps.at(-1)?.step; // its text changed while it was paused
    if (startsAgain) Object.assign(trace, { steps: [], checks: [] });
    trace.steps.push(event);
  } else if (event.type === "eval" && event.loss !== null && !Object.keys(event.figures).length) {
    trace.checks.push(event); // the gate's, which has figures, is on other messages and belongs to no curve
  } else if (event.type === "status") {
    trace.status = event;
  } else if (event.type === "notice" && !trace.notices.includes(event.message)) {
    trace.notices.push(event.message);
  }
  timer ??= setTimeout(() => {
    timer = null;
    watchers.forEach((render) => render());
  }, RENDER_MS);
}
