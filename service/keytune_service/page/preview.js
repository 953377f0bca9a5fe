// An import's receipt in words: what would be used, and what is left out and why.

import { callout, el } from "./dom.js";
import { state } from "./state.js";
import { count, language, list, number } from "./words.js";

const FILES_SHOWN = 100;
const FORMATS = {
  text: "plain text",
  csv: "a table",
  json: "JSON",
  jsonl: "JSON",
  "typing-log": "the keyboard's typing log",
  whatsapp: "a WhatsApp chat",
  telegram: "a Telegram chat",
  messenger: "a Messenger or Instagram chat",
  signal: "a Signal chat",
  discord: "a Discord chat",
  slack: "a Slack chat",
  "google-chat": "a Google Chat",
  kakaotalk: "a KakaoTalk chat",
  line: "a LINE chat",
  sms: "an SMS backup",
  "sms-ie": "an SMS backup",
};
const KINDS = {
  password: "password",
  key: "key or token",
  code: "one-time code",
  card: "card or account number",
  phone: "phone number",
  identity: "identity number",
  email: "email address",
  address: "postal address",
  forgotten: "forgotten phrase",
};

export function summaryOf(receipt) {
  const { added, skipped, preview } = receipt;
  const secret = secretsIn(receipt);
  const unusable = skipped.length - secret - preview.repeated - preview.removed;
  const are = (value) => `${number(value)} ${value === 1 ? "is" : "are"}`;
  const sentences = [
    added ? `${count(added, state.story.noun)} will be used.` : `There is nothing ${receipt.id ? "new" : "to add"}.`,
    secret && `${are(secret)} left out as secret.`,
    preview.repeated && `${are(preview.repeated)} here already.`,
    preview.removed && `${are(preview.removed)} left out because you removed ${preview.removed === 1 ? "it" : "them"}.`,
    unusable && `${are(unusable)} too long or malformed.`,
    !added && receipt.id && "If you add it anyway, its messages stay when you undo an earlier import.",
  ];
  return sentences.filter(Boolean).join(" ");
}

/** The secrets start folded away, for whoever else can see the screen. */
export function previewOf(receipt) {
  const { used, private: secrets } = receipt.preview;
  const usedLines = used.map((text) => el("li", { dir: "auto" }, text));
  const secretLines = secrets.map(({ text, kind }) =>
    el("li", {}, el("span", { class: "tag" }, KINDS[kind] ?? kind), " ", el("bdi", {}, text)),
  );
  const unread = receipt.files.filter(({ problem }) => problem);
  const unreadLines = unread
    .slice(0, FILES_SHOWN)
    .map(({ name, problem }) => el("li", {}, el("b", {}, name), `: ${problem}`));
  return [
    el("p", { class: "quiet" }, readingOf(receipt)),
    languagesOf(receipt),
    sample("Will be used", usedLines, receipt.added, true),
    sample(`${count(unread.length, "file")} left out`, unreadLines, unread.length, false),
    sample("Left out as secret, and never stored", secretLines, secretsIn(receipt), false),
    receipt.added > 0 &&
      el(
        "p",
        { class: "quiet" },
        "A password that looks like a word can slip through. Once these are added, you can search them all " +
          "and remove any.",
      ),
  ];
}

function readingOf({ files, format }) {
  const read = files.filter(({ problem }) => !problem);
  const sum = (key) => read.reduce((total, file) => total + file[key], 0);
  const whose = read.some((file) => file.marks_sent) ? "not marked as yours" : "by others";
  const rest = [
    sum("others") && `${count(sum("others"), "message")} ${whose}`,
    sum("repeated") && `${number(sum("repeated"))} that came in two files`,
    sum("untyped") && `${number(sum("untyped"))} that nobody typed, such as notices and attachments`,
  ].filter(Boolean);
  const what = read.length > 1 ? count(read.length, "file") : `as ${FORMATS[read[0]?.format] ?? format}`;
  const old = new Set(read.map(({ encoding }) => encoding).filter((encoding) => !/^utf/i.test(encoding)));
  const guess = old.size ? `, in the encoding ${list(old)}` : "";
  return `Read ${what}${guess}.${rest.length ? ` Not used: ${list(rest)}.` : ""}`;
}

function languagesOf({ languages, unknown_languages: unknown }) {
  if (!unknown.length) return false;
  const counts = Object.entries(languages).map(([code, some]) => `${number(some)} in ${language(code)}`);
  return callout(
    "warn",
    `The model does not know ${list(unknown.map(language))}.`,
    `Of these messages, it looks as if there are ${list(counts)}.`,
    "Training leaves out other languages, unless you choose All my languages in step 3 or have nothing else. " +
      "To learn one well, upload your keyboard's model for it in step 1, and train that too.",
  );
}

const secretsIn = (receipt) => Object.values(receipt.private).reduce((sum, some) => sum + some, 0);

function sample(title, lines, total, open) {
  const more =
    total > lines.length && el("li", { class: "quiet" }, `and ${number(total - lines.length)} more`);
  const scroller = el("ul", { class: "lines", tabindex: 0, "aria-label": title }, lines, more);
  return total > 0 && el("details", { open }, el("summary", {}, title), scroller);
}
