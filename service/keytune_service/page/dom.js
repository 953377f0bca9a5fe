// Making elements. A string always becomes a text node, so nothing that a person or a model wrote is markup.

export const $ = (id) => document.getElementById(id);

/** `el("p", {class: "quiet"}, "text")`. A function is a listener, and a false attribute or child is left out. */
export const el = (tag, attributes, ...children) =>
  furnish(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat().filter(Boolean));
}

/** Leaves an unchanged text alone, or a screen reader would say it again. */
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const callout = (tone, title, ...lines) =>
  el(
    "div",
    { class: `callout ${tone}` },
    title && el("b", {}, title),
    lines.map((line) => line && el("p", {}, line)),
  );

function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value);
  }
  fill(element, ...children);
  return element;
}
