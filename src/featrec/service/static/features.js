// The features that matter most to the model.

import { call } from "./api.js";
import { bar, card, empty, featureName, h, heading, largest, link, number } from "./dom.js";

export async function features() {
  const rows = await call("features", { k: 50 });
  const top = largest(rows, "importance");
  const line = (row) =>
    h(
      "tr",
      h("th", { scope: "row" }, featureName(row.feature)),
      h("td.wide", bar(0, Math.abs(row.importance) / top, "accent")),
      h("td.value", number(row.importance)),
      h("td.value.optional", row.items.toLocaleString("en")),
      h(
        "td.links.optional",
        h("a", { href: link("users", { likes: row.feature }) }, "List for a fan"),
        h("a", { href: link("new", { feature: row.feature }) }, "Audience"),
      ),
    );
  const head = h("tr", h("th", "Feature"), h("th", { colspan: 2 }, "Importance"), h("th.value.optional", "Items"), h("td.optional"));
  const table = rows.length ? h("table", h("thead", head), h("tbody", rows.map(line))) : empty("This model has no features.");
  return [
    heading("Features", "Not every feature is equally representative"),
    card("Most representative", "How much each feature moves scores, over all the items that have it.", table),
  ];
}
