// Step 4: a small keyboard on which to try the tuned model. Nothing that is typed on it is stored or learned.

import { setUpAppSuggestions } from "./app-suggestions.js";
import { setUpAutocorrect } from "./autocorrect.js";
import { setUpPicking } from "./caret.js";
import { $, say } from "./dom.js";
import { setUpKeys } from "./keys.js";
import { watch } from "./state.js";
import { setUpSuggestionBar } from "./suggestion-bar.js";
import { focusBox, onEdit, setText, setUpTextBox } from "./text-box.js";

export function setUpTryIt() {
  setUpTextBox();
  onEdit(() => say($("try-note"), ""));
  watch(({ words }) => words, () => say($("try-note"), ""));
  watch(
    ({ version }) => version?.version,
    ({ version, story }) => {
      $("compare").hidden = !version || story.isChat;
      setText("");
    },
  );
  $("try-clear").addEventListener("click", () => {
    setText("");
    focusBox();
  });
  setUpPicking();
  setUpAutocorrect();
  setUpKeys();
  setUpSuggestionBar();
  setUpAppSuggestions();
}
