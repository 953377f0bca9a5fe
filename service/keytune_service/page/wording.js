// The page's fixed text is a keyboard's. An element that says something else of a chat model has that in an attribute.

import { $ } from "./dom.js";
import { watch } from "./state.js";

const ATTRIBUTES = {
  textContent: "data-chat",
  placeholder: "data-chat-placeholder",
  ariaLabel: "data-chat-label",
};

export function setUpWording() {
  const phrases = Object.entries(ATTRIBUTES).flatMap(([property, attribute]) =>
    [...document.querySelectorAll(`[${attribute}]`)].map((element) => ({
      element,
      property,
      keyboard: element[property],
      chat: element.getAttribute(attribute),
    })),
  );
  watch(
    ({ story }) => story.isChat,
    ({ story: { isChat } }) => {
      document.body.classList.toggle("chat", isChat);
      for (const { element, property, keyboard, chat } of phrases) element[property] = isChat ? chat : keyboard;
    },
  );
  watch(
    ({ story, words }) => [story.isChat, words],
    ({ story, words }) => ($("lists").hidden = story.isChat && !Object.values(words).flat().length),
  );
}
