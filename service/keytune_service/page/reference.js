// The API reference, rendered from the server's own description of itself.

import { $, callout, el, fill } from "./dom.js";

const BOUNDS = {
  minimum: "≥",
  exclusiveMinimum: ">",
  maximum: "≤",
  exclusiveMaximum: "<",
  maxLength: "length ≤",
  maxItems: "length ≤",
};

/** Descriptions are Markdown, of which they use `code` and **bold**. */
function prose(text = "") {
  const marked = (part) => el(part[0] === "`" ? "code" : "b", {}, part.replace(/^[`*]+|[`*]+$/g, ""));
  return text.split(/(`[^`]+`|\*\*[^*]+\*\*)/).map((part, index) => (index % 2 ? marked(part) : part));
}

const joined = (choices, between) =>
  choices.flatMap((choice, index) => (index ? [between, ...choice] : choice));

/** A type as text and links. */
function typeOf(schema = {}) {
  const choices = schema.anyOf ?? schema.oneOf;
  const name = schema.$ref?.split("/").at(-1);
  if (name) return [el("a", { href: `#${name}` }, name)];
  if (choices) return joined(choices.map(typeOf), " | ");
  if (schema.enum || "const" in schema)
    return [(schema.enum ?? [schema.const]).map((v) => JSON.stringify(v)).join(" | ")];
  if (schema.prefixItems) return ["[", ...joined(schema.prefixItems.map(typeOf), ", "), "]"];
  if (schema.items) return ["list of ", ...typeOf(schema.items)];
  if (typeof schema.additionalProperties === "object")
    return ["map of ", ...typeOf(schema.additionalProperties)];
  const bounds = Object.keys(BOUNDS).filter((key) => key in schema);
  const limits = bounds.map((key) => `${BOUNDS[key]} ${schema[key]}`).join(", ");
  return [schema.format ?? schema.type ?? "anything", limits && ` (${limits})`];
}

const entry = (term, type, text) => [
  el("dt", {}, el("code", {}, term)),
  el("dd", {}, el("span", { class: "type" }, type), el("p", {}, prose(text))),
];

function field(name, required, schema, text = schema.description) {
  const fallback = "default" in schema ? [`, by default ${JSON.stringify(schema.default)}`] : [];
  return entry(required ? name : `${name}?`, [...typeOf(schema), ...fallback], text);
}

function contentOf(content = {}) {
  const kinds = Object.entries(content).map(([type, { schema }]) =>
    type.endsWith("/json") ? typeOf(schema) : [type],
  );
  return kinds.length ? joined(kinds, " | ") : ["no body"];
}

/** A command to try it, with the examples that the schema gives. */
function sample({ method, path, requestBody, security }, types) {
  const json = requestBody?.content["application/json"]?.schema;
  const name = (json?.anyOf?.[0] ?? json)?.$ref?.split("/").at(-1);
  const fields = Object.entries(types[name]?.properties ?? {}).filter(([, { examples }]) => examples);
  const body = JSON.stringify(Object.fromEntries(fields.map(([key, { examples }]) => [key, examples[0]])));
  const address = location.origin + path.replace(/{(\w+)}/g, (_, part) => `$${part.toUpperCase()}`);
  const parts = [
    `curl -X ${method.toUpperCase()} "${address}"`,
    security && '-H "Authorization: Bearer $TOKEN"',
    requestBody && (json ? `--json '${body}'` : "--data-binary @FILE"),
  ];
  return el("pre", {}, el("code", {}, parts.filter(Boolean).join(" \\\n  ")));
}

function route(operation, types) {
  const { method, path, description, parameters = [], requestBody, responses, security } = operation;
  const asked = parameters.filter((parameter) => parameter.in !== "path");
  const answers = Object.entries(responses).filter(([status]) => status < 400);
  const errors = Object.entries(responses)
    .filter(([status]) => status >= 400)
    .flatMap(([status, { description }]) => [el("dt", {}, status), el("dd", {}, prose(description))]);
  const entries = [
    ...asked.map(({ name, required, schema, description }) => field(name, required, schema, description)),
    requestBody ? entry(requestBody.required ? "body" : "body?", contentOf(requestBody.content)) : [],
    ...answers.map(([status, answer]) =>
      entry(status, contentOf(answer.content), answer.description.replace("Successful Response", "")),
    ),
  ];
  const title = el(
    "h3",
    {},
    el("span", { class: "tag good" }, method.toUpperCase()),
    " ",
    el("code", {}, path),
    " ",
  );
  if (!security) title.append(el("span", { class: "tag" }, "no token"));
  if (operation["x-owner-only"]) title.append(el("span", { class: "tag" }, "owner's token"));
  return el(
    "article",
    {},
    title,
    el("p", {}, prose(description)),
    el("dl", {}, entries.flat()),
    errors.length > 0 && el("dl", { class: "type", "aria-label": "Errors" }, errors),
    sample(operation, types),
  );
}

function type([name, schema]) {
  const fields = Object.entries(schema.properties ?? {}).flatMap(([key, property]) =>
    field(key, schema.required?.includes(key), property),
  );
  const body = fields.length ? el("dl", {}, fields) : el("p", { class: "type" }, typeOf(schema));
  return el("article", { id: name }, el("h3", {}, name), el("p", {}, prose(schema.description)), body);
}

function sectionsOf({ info, paths, components }) {
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ method, path, ...operation })),
  );
  const tags = new Set(routes.map(({ tags }) => tags[0]));
  const tagged = (tag) => routes.filter(({ tags }) => tags[0] === tag);
  return [
    ["tokens", info.description.split("\n\n").map((text) => el("p", {}, prose(text)))],
    ...[...tags].map((tag) => [tag, tagged(tag).map((operation) => route(operation, components.schemas))]),
    ["types", Object.entries(components.schemas).map(type)],
  ];
}

try {
  const sections = sectionsOf(await (await fetch("/openapi.json")).json());
  const card = ([id, articles]) => el("section", { id, class: "card" }, el("h2", {}, id), articles);
  fill(
    $("contents"),
    sections.map(([id]) => el("a", { href: `#${id}` }, id)),
  );
  fill($("reference"), sections.map(card));
  $(location.hash.slice(1))?.scrollIntoView(); // it was not there when the browser looked
} catch (error) {
  fill($("reference"), callout("bad", "The reference could not be loaded.", error.message));
}
