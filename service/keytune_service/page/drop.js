// Files dropped anywhere on the page, where a browser would otherwise leave the page to show them.

import { $ } from "./dom.js";
import { addDictionaryFiles } from "./lists.js";
import { offerFiles } from "./messages.js";
import { isZip, uploadModel } from "./model.js";

const hasFiles = (event) => event.dataTransfer.types.includes("Files");
// Signal's backup has the same ending as the keyboard's, and is no zip file.
const isModel = async (file) => /\.gguf$/i.test(file.name) || (/\.backup$/i.test(file.name) && isZip(file));
const isOnDictionary = (event) => $("dictionary-form").contains(event.target);
const highlight = (on) => $("messages").classList.toggle("dropping", on);

export function setUpDrop() {
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    highlight(!isOnDictionary(event));
  });
  addEventListener("dragleave", () => highlight(false));
  addEventListener("drop", async (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    highlight(false);
    if ($("steps").hidden) return;
    const files = [...event.dataTransfer.files];
    if (isOnDictionary(event)) return addDictionaryFiles(files);
    const areModels = await Promise.all(files.map(isModel));
    const texts = files.filter((_, place) => !areModels[place]);
    if (texts.length) offerFiles(texts);
    else $("model").scrollIntoView();
    for (const model of files.filter((_, place) => areModels[place])) await uploadModel(model);
  });
}
