// Numbers, times and names as people say them.

const LANGUAGES = new Intl.DisplayNames("en", { type: "language" });

export const list = (items) => new Intl.ListFormat("en-GB").format(items);

export const number = (value) => value.toLocaleString("en");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

export const uncapitalised = (text) => text[0].toLowerCase() + text.slice(1);

export const same = (one, other) => one.toLowerCase() === other.toLowerCase();

export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;

export const megabytes = (bytes) => `${(bytes / 1e6).toFixed(bytes < 1e7 ? 1 : 0)} MB`;

export const moment = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const timeOfDay = (time) => new Date(time).toLocaleTimeString([], { timeStyle: "short" });

export function duration(seconds) {
  if (seconds < 90) return count(Math.max(1, Math.round(seconds)), "second");
  if (seconds < 90 * 60) return count(Math.round(seconds / 60), "minute");
  return count(Math.round(seconds / 3600), "hour");
}

export function language(code) {
  try {
    return LANGUAGES.of(code.replace("_", "-"));
  } catch {
    return code; // a model may call its language anything
  }
}
