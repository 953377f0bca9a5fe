// Step 3: starting, following, pausing and cancelling a run.

import { ask, onPress } from "./actions.js";
import { sessionPath } from "./api.js";
import { drawChart } from "./chart.js";
import { $, callout, fill, say } from "./dom.js";
import { change, state, watch } from "./state.js";
import { trace, watchTrace } from "./trace.js";
import { count, duration, percent } from "./words.js";

const LEAST_TO_JUDGE = 100; // as in keytune/data/split.py
const PHASES = {
  reading: "Reading your messages",
  preparing: "Getting ready",
  resuming: "Picking up where it was",
  training: "Learning how you write",
  merging: "Building the new model",
  judging: "Testing the new model",
};
const STATUSES = {
  queued: "Waiting for its turn",
  paused: "Paused",
  succeeded: "Finished",
  rejected: "Finished",
  failed: "Failed",
  cancelled: "Cancelled",
};

const isPending = (run) => ["queued", "running", "paused"].includes(run?.status);

export function setUpTraining() {
  onPress($("train"), async () => {
    const seconds = Number($("time-limit").value);
    const settings = seconds ? { time_budget: seconds } : {};
    if ($("languages").value === "all") settings.keep_languages = true;
    await change("POST", sessionPath("/train"), settings);
    $("pause").focus();
  });
  onPress($("pause"), () => move(state.run.status === "paused" ? "resume" : "pause"));
  onPress($("cancel"), async () => {
    const text = "What it has learned in this run is dropped. Your messages and versions stay.";
    if (await ask("Cancel this training?", text, "Cancel training")) await move("cancel");
  });
  watch(({ run, session, version }) => [run?.status, session, version?.version], showControls);
  watch(({ run }) => [run?.id, run?.status], showOutcome);
  watch(({ run }) => run, showProgress);
  watchTrace(showProgress);
  addEventListener("resize", () => state.run && showProgress());
}

const move = (action) => change("POST", `/v1/runs/${state.run.id}/${action}`);

function showControls({ run, session, version }) {
  const pending = isPending(run);
  const [possible, advice] = readiness(session, version);
  const wasFollowing = !pending && $("run-controls").contains(document.activeElement);
  $("train-controls").hidden = pending || (Boolean(version) && !possible);
  $("run-controls").hidden = !pending;
  $("train").disabled = $("time-limit").disabled = $("languages").disabled = !possible;
  say($("train"), version ? "Train again" : "Start training");
  say($("pause"), run?.status === "paused" ? "Resume" : "Pause");
  say($("train-advice"), pending ? "You can close this page meanwhile, and come back to it." : advice);
  if (wasFollowing)
    $(run?.status === "succeeded" ? "result-title" : "training-title").focus({ preventScroll: true });
}

/** Whether a run makes sense now, and what to say of it. */
function readiness({ example_count: total, new_examples: fresh }, version) {
  const missing = LEAST_TO_JUDGE - fresh;
  if (!total) return [false, "Add some messages first."];
  if (missing <= 0)
    return [true, "The result is tested on messages that it has not seen, and kept only if it is better."];
  const more = count(missing, "more message");
  if (version) return [false, `To train again, add at least ${more}, so that the result can be tested.`];
  return [true, `You can train now, but it takes ${more} to test whether the result is better.`];
}

function showProgress() {
  const { run } = state;
  const { steps, checks, notices } = trace.run === run?.id ? trace : { steps: [], checks: [], notices: [] };
  const pending = isPending(run);
  const progress = Math.max(run?.progress ?? 0, steps.at(-1)?.progress ?? 0);
  const eta = run?.phase === "training" && (steps.at(-1) ?? run).eta_s;
  const wasForgotten = ["succeeded", "rejected"].includes(run?.status) && !run.report;

  document.title = pending ? `${percent(progress)} · keytune` : "keytune";
  $("run").hidden = !run || wasForgotten;
  if ($("run").hidden) return;
  say($("run-phase"), STATUSES[run.status] ?? PHASES[run.phase] ?? "Working");
  const left = `${percent(progress)}${eta ? ` · about ${duration(eta)} left` : ""}`;
  say($("run-left"), pending ? left : run.report ? `in ${duration(run.report.seconds)}` : "");
  $("run-progress").hidden = !pending;
  $("run-progress").value = progress;
  $("run-notices").hidden = Boolean(run.report); // its notes repeat them
  if ($("run-notices").textContent !== notices.join("")) {
    fill(
      $("run-notices"),
      notices.map((message) => callout("", "", message)),
    );
  }
  $("chart-figure").hidden = !steps.length;
  $("chart-figure").classList.toggle("unchecked", !checks.length);
  if (steps.length) drawChart($("chart"), steps, checks, pending ? steps.at(-1).steps : steps.at(-1).step);
}

function showOutcome({ run }) {
  const { status, report, error } = run ?? {};
  const advice = report?.cut_short ? "Try a longer time limit." : "More of your messages usually help.";
  fill(
    $("run-outcome"),
    status === "rejected" &&
      report &&
      callout(
        "warn",
        "No better model was found, so nothing has changed.",
        report.reason,
        ...report.notes,
        advice,
      ),
    status === "failed" && callout("bad", "Training failed, and nothing has changed.", error),
    status === "cancelled" && callout("", "", "Training was cancelled, and nothing has changed."),
  );
}
