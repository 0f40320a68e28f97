// The OpenAPI description as a page, with a box to try each call.

import { call, send } from "./api.js";
import { card, fill, h, heading } from "./dom.js";

export async function reference() {
  const { paths, info, components } = await call("openapi.json");
  const inline = (_, value) => (value?.$ref ? resolved(components.schemas[value.$ref.split("/").pop()]) : value);
  const resolved = (part) => JSON.parse(JSON.stringify(part), inline);
  const operations = Object.entries(resolved(paths)).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
  );
  const groups = Object.groupBy(operations, (operation) => operation.tags[0]);
  return [
    heading("API", info.summary, h("a.button", { href: "openapi.json" }, "openapi.json")),
    Object.entries(groups).map(([name, members]) => card(name, null, members.map(describe))),
  ];
}

function describe({ path, method, description, requestBody }) {
  const schema = requestBody?.content["application/json"].schema;
  const body = schema && h("textarea", { "aria-label": `Body of ${path}`, rows: 3, spellcheck: false }, JSON.stringify(schema.examples[0]));
  const output = h("pre", { "aria-live": "polite" });

  async function attempt() {
    const response = await send(path.slice(1), body?.value ?? (method === "post" ? "{}" : undefined));
    fill(output, `${response.status} ${response.statusText}\n${(await response.text()).replaceAll("},{", "},\n {")}`);
  }

  return h(
    "details",
    h("summary", h("span.method", method), h("code", path), h("span.hint", description)),
    schema && h("table", fields(schema)),
    body,
    h("button.primary", { onclick: attempt }, "Send"),
    output,
  );
}

function fields({ properties, required = [] }, prefix = "") {
  return Object.entries(properties).map(([name, field]) => [
    h(
      "tr",
      h("th", { scope: "row" }, h("code", prefix + name), required.includes(name) && h("small", " required")),
      h("td.optional", h("small", typeOf(field))),
      h("td", field.description),
    ),
    field.items?.properties && fields(field.items, `${name}[].`),
  ]);
}

function typeOf(field) {
  if (field.anyOf) return field.anyOf.filter((choice) => choice.type !== "null").map(typeOf).join(" or ");
  return field.items ? `list of ${typeOf(field.items)}` : field.type;
}
