// Step 3: starting, following, pausing and cancelling a run.

import { ask, onPress } from "./actions.js";
import { sessionPath } from "./api.js";
import { drawChart } from "./chart.js";
import { $, callout, el, fill, say } from "./dom.js";
import { change, state, watch } from "./state.js";
import { isPending, progressOf } from "./story.js";
import { trace, watchTrace } from "./trace.js";
import { duration, percent } from "./words.js";

export function setUpTraining() {
  onPress($("train"), startTraining);
  onPress($("pause"), () => move(state.run, state.run.status === "paused" ? "resume" : "pause"));
  onPress($("cancel"), cancel);
  watch(({ story, run }) => [story.training, run?.status], showControls);
  watch(({ story }) => story.outcome, showOutcome);
  watch(({ run, story }) => [run, story.chart], showProgress);
  watch(
    ({ run, session }) => [run?.id, session.current_version],
    () => fill($("run-late")),
  );
  watchTrace(showProgress);
  addEventListener("resize", () => state.run && showProgress());
}

export async function startTraining() {
  const seconds = Number($("time-limit").value);
  const settings = seconds ? { time_budget: seconds } : {};
  if ($("languages").value === "all" && !state.story.isChat) settings.keep_languages = true;
  await change("POST", sessionPath("/train"), settings);
  $("pause").focus();
}

const move = (run, action) => change("POST", `/v1/runs/${run.id}/${action}`);

/** The run goes on while the question is open, and may end meanwhile. */
async function cancel() {
  const { run } = state;
  const text = `What it has learned in this run is dropped. Your ${state.story.noun}s and versions stay.`;
  if (!(await ask("Cancel this training?", text, "Cancel training"))) return;
  const { status } = await move(run, "cancel");
  if (status === "cancelled" || isPending({ status })) return;
  const wayBack = status === "succeeded" ? " To go back, choose another under Versions, below." : "";
  const title = "The training had already ended, so it was not cancelled.";
  fill($("run-late"), callout("warn", title, state.story.inUse + wayBack));
}

function showControls({ run, story }) {
  const { pending, possible, label, advice } = story.training;
  const wasFollowing = !pending && $("run-controls").contains(document.activeElement);
  $("train-controls").hidden = pending;
  $("run-controls").hidden = !pending;
  $("train").disabled = $("time-limit").disabled = $("languages").disabled = !possible;
  say($("train"), label);
  say($("pause"), run?.status === "paused" ? "Resume" : "Pause");
  say($("train-advice"), advice);
  if (wasFollowing)
    $(run?.status === "succeeded" ? "result-title" : "training-title").focus({ preventScroll: true });
}

function showProgress() {
  const { run, story } = state;
  const { steps, checks, notices, status } = trace.run === run?.id ? trace : { steps: [], checks: [], notices: [] };
  const pending = isPending(run);
  $("run").hidden = !(pending || story.outcome);
  document.title = "keytune";
  if ($("run").hidden) return;

  const { label, share, left } = progressOf(run, steps.at(-1), status, story.isChat);
  const soFar = [share !== null && percent(share), left].filter(Boolean);
  if (pending) document.title = `${soFar[0] ?? label} · keytune`;
  say($("run-phase"), label);
  say($("run-left"), pending ? soFar.join(" · ") : run.report ? `in ${duration(run.report.seconds)}` : "");
  $("run-progress").hidden = !pending;
  if (share === null) $("run-progress").removeAttribute("value");
  else $("run-progress").value = share;

  $("run-notices").hidden = Boolean(run.report); // its notes repeat them
  if ($("run-notices").textContent !== notices.join("")) {
    fill(
      $("run-notices"),
      notices.map((message) => callout("", "", message)),
    );
  }
  say($("chart-title"), `${story.chart.title}.`);
  say($("chart-caution"), story.chart.caution);
  $("chart-original").hidden = !story.chart.showsOriginal;
  $("chart-figure").hidden = !steps.length;
  $("chart-figure").classList.toggle("unchecked", !checks.length);
  if (!steps.length) return;
  const before = story.chart.showsOriginal ? checks[0]?.loss_before : undefined;
  drawChart($("chart"), steps, checks, before, pending ? steps.at(-1).steps : steps.at(-1).step);
}

function showOutcome({ story: { outcome } }) {
  if (!outcome) return fill($("run-outcome"));
  const box = callout(outcome.tone, outcome.title, ...outcome.lines);
  if (outcome.details)
    box.append(el("details", {}, el("summary", {}, "In figures"), el("p", {}, outcome.details)));
  fill($("run-outcome"), box);
}
