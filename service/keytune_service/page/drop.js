// Files dropped anywhere on the page, where a browser would otherwise leave the page to show them.

import { $ } from "./dom.js";
import { offerFiles } from "./messages.js";
import { uploadModel } from "./model.js";

const hasFiles = (event) => event.dataTransfer.types.includes("Files");
const isModel = (file) => file.name.toLowerCase().endsWith(".gguf");
const highlight = (on) => $("messages").classList.toggle("dropping", on);

export function setUpDrop() {
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    highlight(true);
  });
  addEventListener("dragleave", () => highlight(false));
  addEventListener("drop", async (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    highlight(false);
    if ($("steps").hidden) return;
    const files = [...event.dataTransfer.files];
    const texts = files.filter((file) => !isModel(file));
    if (texts.length) offerFiles(texts);
    else $("model").scrollIntoView();
    for (const model of files.filter(isModel)) await uploadModel(model);
  });
}
