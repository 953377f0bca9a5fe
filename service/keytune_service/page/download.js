// Step 5: the current model as a file, or as a QR code for the phone.

import { onPress } from "./actions.js";
import { call, sessionPath } from "./api.js";
import { $, callout, el, fill, say, svg } from "./dom.js";
import { keyboardWarning } from "./model.js";
import { STARTERS } from "./starters.js";
import { state, watch } from "./state.js";
import { timeOfDay } from "./words.js";

const QR_MARGIN = 4; // the blank modules that a scanner needs

let expiry;

export function setUpDownload() {
  onPress($("download-file"), async () => {
    // The path alone, since behind a proxy the server cannot know how the browser reaches it.
    el("a", { href: new URL((await newLink()).url).pathname, download: "" }).click();
  });
  onPress($("download-qr"), async () => showLink(await newLink()));
  watch(({ story, model }) => [story.download, story.isChat, model.id], showDownload);
}

const newLink = () => call("POST", sessionPath("/links"), { version: state.version?.version ?? 0 });

function showDownload({ version, story, model }) {
  const problems = (version?.report ?? model).keyboard_problems;
  say($("download-what"), story.download.what);
  $("download-ready").hidden = !story.download.ready;
  $("import-steps").hidden = problems.length > 0;
  fill(
    $("download-warnings"),
    !story.isChat && keyboardWarning(problems, "Do not import it: it would overwrite a model that works."),
    model.id in STARTERS &&
      callout(
        "",
        "",
        "This is the small starter. For everyday typing, tune your keyboard's own model in step 1.",
      ),
  );
  clearTimeout(expiry);
  fill($("phone"));
}

function showLink({ phone_url: url, qr, expires }) {
  clearTimeout(expiry);
  if (!url) return fill($("phone"), unreachable());
  const words = [
    "Scan this with the phone's camera, on the same network.",
    `Anyone who has the link can download your model until ${timeOfDay(expires)}.`,
    url.startsWith("https:") && "The phone may warn about the certificate, which keytune made itself.",
  ];
  const caption = el(
    "div",
    {},
    words.map((line) => line && el("p", {}, line)),
    el("code", {}, url),
  );
  fill($("phone"), el("div", { class: "panel qr" }, drawn(qr), caption));
  const left = new Date(expires) - Date.now();
  const expired = () => fill($("phone"), callout("", "", "That QR code has expired. Ask for a new one."));
  if (left > 0) expiry = setTimeout(expired, left); // otherwise the two clocks disagree
}

function unreachable() {
  const command = el("code", {}, "keytune app --lan");
  return callout(
    "warn",
    "A phone cannot reach this computer yet.",
    [
      "For a QR code, stop keytune, run ",
      command,
      " and open the link that it prints. Your work will be there.",
    ],
    "Or download the file here, and copy it to the phone.",
  );
}

function drawn(rows) {
  const squares = rows.flatMap((row, y) =>
    [...row].map((dark, x) => (dark === "1" ? `M${x} ${y}h1v1h-1z` : "")),
  );
  const size = rows.length + 2 * QR_MARGIN;
  const viewBox = `${-QR_MARGIN} ${-QR_MARGIN} ${size} ${size}`;
  return svg("svg", { viewBox, role: "img", "aria-label": "QR code" }, svg("path", { d: squares.join("") }));
}
