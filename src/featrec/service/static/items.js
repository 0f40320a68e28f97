// An item, real or only described: who would want it, and what it is like.

import { call, newestOnly } from "./api.js";
import { card, empty, featureName, fill, h, heading, link, nameOf, score } from "./dom.js";
import { featurePicker } from "./picker.js";

const FEATURES = 30;

const values = (rows) => rows.map((row) => row.feature.replace(/^[^=]+=(?=.)/, "")).join(", ");

async function describeUser({ user }) {
  const likes = (await call("profile", { user, k: 4 })).filter((row) => row.taste > 0);
  return [link("users", { id: user }), `User ${user}`, likes.length ? `likes ${values(likes)}` : null];
}

async function describeItem(row) {
  const features = await call("item_features", { item: row.item });
  return [link("items", { id: row.item }), nameOf(row), values(features.slice(0, 6))];
}

/** Ranked users or items, each a link to its own view. */
async function ranking(path, subject, describe) {
  const rows = await call(path, subject);
  const entry = async (row) => {
    const [href, name, note] = await describe(row);
    const label = h("span.label", h("strong", name), h("small", note));
    return h("li", h("a.entry", { href }, h("span.rank", row.rank), label, score(row, rows)));
  };
  return rows.length ? h("ol.entries", await Promise.all(rows.map(entry))) : empty("There are none.");
}

async function neighbourhood(subject) {
  const [audience, similar] = await Promise.all([
    ranking("audience", subject, describeUser),
    ranking("similar", subject, describeItem),
  ]);
  return h(
    "div.columns",
    card("Who would want it", "The users to tell first.", audience),
    card("Similar items", "The closest in the catalogue.", similar),
  );
}

export async function items(query) {
  const matches = await call("search_items", { text: query.get("id") ?? "", k: 1 });
  const item = query.get("id") ?? matches[0].item;
  const [features, columns] = await Promise.all([call("item_features", { item }), neighbourhood({ item })]);
  const shown = features.slice(0, FEATURES).map((row) => row.feature);
  const variant = link("new", shown.map((feature) => ["feature", feature]));
  return [
    heading("Item", nameOf(matches.find((row) => row.item === item) ?? { item }), h("a.button", { href: variant }, "Try a variant")),
    h(
      "div.chips",
      shown.map((feature) => h("a.chip", { href: link("new", { feature }) }, featureName(feature))),
      features.length > FEATURES && h("small", `and ${features.length - FEATURES} more`),
    ),
    columns,
  ];
}

export async function draft(query) {
  const chosen = new Set(query.getAll("feature"));
  const common = (await call("features", { k: 20 })).map((row) => row.feature);
  const [chips, results] = [h("div.chips"), h("div")];
  const newest = newestOnly();

  function toggle(feature) {
    if (!chosen.delete(feature)) chosen.add(feature);
    history.replaceState(null, "", link("new", [...chosen].map((each) => ["feature", each])));
    return refresh();
  }

  async function refresh() {
    const chip = (feature) => {
      const attributes = { "aria-pressed": chosen.has(feature), "data-key": feature, onclick: () => toggle(feature) };
      return h("button.chip", attributes, featureName(feature));
    };
    fill(chips, [...new Set([...common, ...chosen])].map(chip));
    const shown = chosen.size ? neighbourhood({ features: [...chosen] }) : empty("Choose a feature to see its audience.");
    fill(results, await newest(shown));
  }

  await refresh();
  return [
    heading("New item", "Who would want an item that does not exist yet?"),
    card("Describe it", "Nothing is stored.", h("div.describe", featurePicker("Add a feature", toggle), chips)),
    results,
  ];
}
