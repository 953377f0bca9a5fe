// An import's receipt in words: what would be used, and what is left out and why.

import { el } from "./dom.js";
import { count, number } from "./words.js";

const KINDS = {
  password: "password",
  key: "key or token",
  code: "one-time code",
  card: "card or account number",
  phone: "phone number",
  email: "email address",
  address: "postal address",
  forgotten: "forgotten phrase",
};

export function summaryOf(receipt) {
  const { added, skipped, preview } = receipt;
  const secret = secretsIn(receipt);
  const unusable = skipped.length - secret - preview.repeated;
  const are = (value) => `${number(value)} ${value === 1 ? "is" : "are"}`;
  const sentences = [
    added ? `${count(added, "message")} will be used.` : "There is nothing to add.",
    secret && `${are(secret)} left out as secret.`,
    preview.repeated && `${are(preview.repeated)} here already.`,
    unusable && `${are(unusable)} too long or malformed.`,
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
  return [
    sample("Will be used", usedLines, receipt.added, true),
    sample("Left out as secret, and never stored", secretLines, secretsIn(receipt), false),
    receipt.added > 0 &&
      el(
        "p",
        { class: "quiet" },
        "A password that looks like a word can slip through. If one does, use Forget, below.",
      ),
  ];
}

const secretsIn = (receipt) => Object.values(receipt.private).reduce((sum, some) => sum + some, 0);

function sample(title, lines, total, open) {
  const more =
    total > lines.length && el("li", { class: "quiet" }, `and ${number(total - lines.length)} more`);
  const scroller = el("ul", { class: "lines", tabindex: 0, "aria-label": title }, lines, more);
  return total > 0 && el("details", { open }, el("summary", {}, title), scroller);
}
