// All that the page says of runs and versions. It follows from the state alone, so no two parts can disagree.

import * as chat from "./chat-story.js";
import { isWorse, messagesLearned, trend } from "./figures.js";
import * as keyboard from "./keyboard-story.js";
import { capitalised, count, duration, list, number, same, uncapitalised } from "./words.js";

const PHASES = {
  preparing: "Getting ready",
  resuming: "Picking up where it was",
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

export const isPending = (run) => ["queued", "running", "paused"].includes(run?.status);

/** 0 is the original. 0.1.0 did not record what a run was judged against. */
export const nameOfVersion = (version) =>
  version === 0 ? "the original" : version ? `version ${version}` : "the model before it";

const taskOf = (report) => (report.settings.preset === "chat" ? chat : keyboard);

/** A model that takes chats can learn a person's messages too, so the version in use has the last word. */
const taskIn = ({ version, model }) => (version ? taskOf(version.report) : model.takes_chats ? chat : keyboard);

/** The ids of the runs whose sample answers are shown. */
export const runsWithAnswers = (run, version) =>
  [
    version?.report.figures.exact_match && version.run,
    run?.status === "rejected" && run.report?.figures.exact_match && run.id,
  ].filter(Boolean);

export function storyOf(state) {
  const task = taskIn(state);
  return {
    isChat: task === chat,
    noun: task.noun,
    inUse: inUse(state),
    training: training(state),
    outcome: outcome(state),
    chart: chart(state),
    verdict: verdict(state),
    samples: samples(state),
    download: download(state),
    lists: lists(state),
    deleted: deleted(state),
  };
}

/** `step` and `status` are the run's newest events of those types. The share is that of its phase. */
export function progressOf(run, step, status, isChat = false) {
  const learned = Math.min(Math.max(run.progress, step?.progress ?? 0), 0.99);
  const isLearning = run.phase === "training";
  const ofPhase = status?.phase === run.phase ? (status.share ?? null) : null;
  const seconds = isLearning && (step ?? run).eta_s;
  return {
    label: STATUSES[run.status] ?? (isChat ? chat : keyboard).phases[run.phase] ?? PHASES[run.phase] ?? "Working",
    share: isLearning || run.status !== "running" ? learned : ofPhase,
    left: seconds ? `about ${duration(seconds)} of learning left, then a test` : "",
  };
}

const inUse = ({ session }) => `${capitalised(nameOfVersion(session.current_version))} is in use.`;

const madeBy = ({ run, versions }) => versions.find((version) => version.run === run.id);

const rivalOf = ({ against, report }) => nameOfVersion(against ?? (report.finetuning_count > 1 ? null : 0));

export const versionsNamed = (numbers) => `version${numbers.length > 1 ? "s" : ""} ${list(numbers.map(String))}`;

function training(state) {
  const { run, session, version } = state;
  const pending = isPending(run);
  const [possible, advice] = taskIn(state).readiness(state);
  const displaced = session.next_displaced;
  const room =
    displaced.length > 0 &&
    (possible || pending) &&
    `A new version will take the place of ${versionsNamed(displaced)}.`;
  const meanwhile = "You can close this page meanwhile, and come back to it.";
  return {
    pending,
    possible,
    label: version ? "Train again" : "Start training",
    advice: [pending ? meanwhile : advice, room].filter(Boolean).join(" "),
  };
}

/** How the newest run ended, as `{tone, title, lines, details}`. */
function outcome(state) {
  const { run } = state;
  const now = inUse(state);
  if (run?.status === "cancelled") return { tone: "", lines: [`Training was cancelled. ${now}`] };
  if (run?.status === "failed") return { tone: "bad", title: "Training failed.", lines: [run.error, now] };
  if (!run?.report) return null; // it is pending, or its report was forgotten
  if (run.status === "rejected") return rejection(run, now);
  const made = madeBy(state);
  const lines = [
    made ? `This training made version ${made.version}.` : "This training's version has been deleted.",
    run.displaced.length > 0 && `${capitalised(versionsNamed(run.displaced))} had to make room for it.`,
    !made?.current && now,
  ];
  return { tone: "", lines: [lines.filter(Boolean).join(" ")] };
}

function rejection(run, now) {
  const { report } = run;
  const { noun, subject } = taskOf(report);
  const advice = report.cut_short ? "Try a longer time limit." : `More of your ${noun}s usually help.`;
  const cause = causeOfRejection(report);
  const rival = nameOfVersion(run.against);
  let title = "This training made no new version.";
  if (lowersLoss(report.figures)) title = `This training learned ${subject}, but it did harm, so it was not kept.`;
  else if (report.figures.loss) title = `This training did not beat ${rival}, so it was not kept.`;
  return {
    tone: "warn",
    title,
    lines: [cause || report.reason, ...report.notes, report.words_only ? now : `${now} ${advice}`],
    details: cause && report.reason,
  };
}

const lowersLoss = ({ loss }) => Boolean(loss) && trend("loss", loss) === "better";

/** In plain words. A run that was not tested has a plain reason of its own. */
function causeOfRejection(report) {
  const { figures, held_out: heldOut, words_only: wordsOnly } = report;
  const task = taskOf(report);
  if (!Object.keys(figures).length) return "";
  if (task.generalHarm(report)) return task.generalHarm(report);
  const worse = Object.keys(figures).filter((name) => !name.startsWith("general") && isWorse(name, figures[name]));
  const named = list(worse.map((name) => uncapitalised(task.labels[name])));
  if (named) return `On your ${task.noun}s, it did worse at: ${named}.`;
  if (wordsOnly || !heldOut || lowersLoss(figures)) return "It did not pass the test for harm.";
  return `It was not clearly better on ${task.heldOut(report)}.`;
}

/** The original's loss is drawn only where a lead over it cannot be taken for a test that was won. */
function chart(state) {
  const { run } = state;
  const isRejected = run?.status === "rejected";
  const made = run && !isRejected && madeBy(state);
  const fate = isRejected ? "was not kept" : "left no version";
  const ended = made ? `The training of version ${made.version}` : `The last training, which ${fate}`;
  const test = `The test came afterwards: ${taskIn(state).test}, and was against ${nameOfVersion(run?.against)}.`;
  return {
    title: !run || isPending(run) ? "This training" : ended,
    showsOriginal: !isRejected && !run?.against && !run?.report?.words_only,
    caution: isRejected && run.report?.figures.loss ? `This chart did not decide. ${test}` : "",
  };
}

/** Of the version in use, or just `{waiting}`. */
function verdict(state) {
  const { version, versions, run } = state;
  if (!version) {
    const isFirst = !versions.length && (!run || isPending(run));
    return { waiting: isFirst ? "The result appears here after training." : inUse(state) };
  }
  const { report } = version;
  const name = `Version ${version.version}`;
  const rival = rivalOf(version);
  const task = taskOf(report);
  const isUntested = report.settings.gate === false && !report.words_only && !report.figures.loss;
  const [headline, explanation] = isUntested
    ? [`${name} was not tested.`, "Its run was started with testing off."]
    : task.inWords(report, name, rival);
  const remarks = [
    ...report.notes,
    report.cut_short && `Time ran out before it had learned everything. ${learnedFrom(report)}`,
    report.skipped && `It skipped ${count(report.skipped, task.noun)} ${task.whySkipped}.`,
  ];
  return {
    name,
    rival: capitalised(rival),
    generalRival: capitalised(report.words_only ? rival : nameOfVersion(0)),
    headline,
    explanation,
    method: task.methodOf(report.figures),
    remarks: remarks.filter(Boolean),
    summary: `${learnedFrom(report)} ${report.reason}`,
    figures: report.figures,
    labels: task.labels,
    headings: task.headings,
  };
}

function learnedFrom(report) {
  const learned = messagesLearned(report);
  const part = learned < report.examples ? `${number(learned)} of ` : "";
  return `It was trained on ${part}${count(report.examples, taskOf(report).noun)}.`;
}

/** Those of the version in use, and those of the newest run if it was rejected. Each may be missing. */
function samples({ version, run, answers = {} }) {
  const shown = (title, id, rival, after) => ({
    title,
    answers: answers[id],
    about: answers[id].length
      ? `These were held out of training. Before is ${rival}, and after is ${after}.`
      : "None are kept. They go whenever any example is deleted, and a run that was stopped late may have none.",
  });
  const tested = version?.report.trial_figures ? "the trial model" : nameOfVersion(version?.version);
  return {
    inUse: answers[version?.run] && shown("Sample answers", version.run, rivalOf(version), tested),
    rejected:
      run?.status === "rejected" &&
      answers[run.id] &&
      shown("What it answered", run.id, nameOfVersion(run.against), "the model that was not kept"),
  };
}

/** The original can be had too, since forgetting a phrase may leave nothing else. */
function download({ version, versions, run }) {
  const isFirstRun = isPending(run) && !run.after_seq;
  if (version) return { ready: true, what: `This is your tuned model, version ${version.version}.` };
  if (versions.length || (run && !isFirstRun)) return { ready: true, what: "This is the original, untuned." };
  return { ready: false, what: "After training, you can download the model here." };
}

/** Of the versions that have learned from text which is no longer stored. Null if there are none. */
function deleted({ versions, session }) {
  const numbers = versions.filter((version) => version.holds_deleted).map(({ version }) => version);
  if (!numbers.length) return null;
  const named = versionsNamed(numbers);
  const isInUse = session.holds_deleted;
  const current = nameOfVersion(session.current_version);
  return {
    title: `${capitalised(named)} still ${numbers.length > 1 ? "hold" : "holds"} text that is now deleted.`,
    advice: isInUse
      ? `${capitalised(current)} is in use, and may suggest it.${session.example_count ? " Train again for a model without it." : ""}`
      : `${capitalised(current)}, which is in use, does not.`,
    action: `Delete ${named}`,
    consequence: isInUse ? "The original will be in use until you train again." : `${capitalised(current)} stays in use.`,
  };
}

/** Which of the words to teach and to block the version in use was made with, and what differs. */
function lists({ session, version, words, run }) {
  const name = nameOfVersion(session.current_version);
  const canApply = session.words_pending;
  if (canApply && isPending(run)) return { text: "Training is under way.", canApply: false };
  const had = version ? version.lists : { teach: [], block: [], still_offered: [], dropped: 0 };
  if (!had) return { text: canApply ? `${capitalised(name)} was made with other lists of words.` : "", canApply };
  const since = (kind) => words[kind].filter((word) => !had[kind].includes(word));
  const made = purposes(had.teach, had.block);
  const waiting = purposes(since("teach"), since("block"));
  const wasMissed = (word) => Object.keys(version.passed_over).some((missed) => same(missed, word));
  const missed = had.teach.filter(wasMissed);
  const sentences = [
    made && `${capitalised(name)} was made ${made}.`,
    missed.length > 0 && `It could not learn ${some(missed)}; step 4 says why.`,
    had.still_offered.length > 0 && `Without the Word Blacklist, it may still offer ${some(had.still_offered)}.`,
    waiting && `${made ? "It" : capitalised(name)} has yet to be trained ${waiting}.`,
    had.dropped > 0 &&
      `${made || waiting ? "It" : capitalised(name)} still has ${count(had.dropped, "word")} that you have since taken off a list.`,
    canApply && !waiting && !had.dropped && "The capitals of a word to learn have changed since.",
  ];
  return { text: sentences.filter(Boolean).join(" "), canApply };
}

const purposes = (teach, block) =>
  [teach.length > 0 && `to learn ${some(teach)}`, block.length > 0 && `not to suggest ${some(block)}`]
    .filter(Boolean)
    .join(", and ");

const some = (words) => list(words.length > 8 ? [...words.slice(0, 6), `${words.length - 6} more`] : words);
