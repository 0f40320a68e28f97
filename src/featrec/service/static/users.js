// One user, or a visitor known only by what they like: their list, why each item is on it, and their taste.

import { call, newestOnly } from "./api.js";
import { bar, card, empty, featureName, fill, h, heading, largest, link, nameOf, score, signed } from "./dom.js";
import { featurePicker } from "./picker.js";
import { waterfall } from "./waterfall.js";

const PAGE = 10;
const TASTES = 8;

export async function users(query) {
  const likes = query.getAll("likes");
  const user = likes.length ? undefined : (query.get("id") ?? (await call("search_users", { text: "", k: 1 }))[0]?.user);
  const steering = new Map(); // feature -> "boost" or "mute"
  const [list, why, chips, taste] = [h("div"), h("div"), h("div.chips"), h("div")];
  const [newestList, newestWhy] = [newestOnly(), newestOnly()];
  let [rows, unsteered, selected, k] = [[], [], undefined, PAGE];

  function who() {
    const chosen = (action) => [...steering.keys()].filter((feature) => steering.get(feature) === action);
    return { user, likes, boost: chosen("boost"), mute: chosen("mute") };
  }

  async function refresh() {
    const plain = steering.size ? call("recommend", { user, likes, k }) : null;
    [rows, unsteered] = await newestList(Promise.all([call("recommend", { ...who(), k, reasons: true }), plain]));
    fill(chips, [...steering].map(([feature, action]) => chip(feature, action, () => steer(feature, action))));
    fill(taste, tastes(profile, controls));
    await select(rows.find((row) => row.item === selected?.item) ?? rows[0]);
  }

  async function select(row) {
    selected = row;
    const entries = rows.map((each) => h("li", entry(each, each === row, rows, unsteered, () => open(each))));
    const more = h("button.more", { "data-key": "more", onclick: () => ((k += PAGE), refresh()) }, "Show more");
    fill(list, rows.length ? h("ol.entries", entries) : empty("Nothing is left to recommend."), rows.length === k && more);
    if (!row) return fill(why);
    const parts = await newestWhy(call("explain", { ...who(), item: row.item }));
    fill(why, h("h3", h("a", { href: link("items", { id: row.item }) }, nameOf(row))), waterfall(parts, controls));
  }

  async function open(row) {
    await select(row);
    why.firstChild.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  function steer(feature, action) {
    if (steering.get(feature) === action) steering.delete(feature);
    else steering.set(feature, action);
    if (!why.contains(document.activeElement)) selected = undefined; // Stay on an item only while working on it.
    return refresh();
  }

  function controls(feature) {
    const button = (action, text) => {
      const state = { "aria-pressed": steering.get(feature) === action, "data-key": `${action} ${feature}` };
      return h(`button.${action}`, { ...state, "aria-label": `${text} ${feature}`, onclick: () => steer(feature, action) }, text);
    };
    return h("span.controls", button("boost", "Boost"), button("mute", "Mute"));
  }

  const profile = user === undefined ? [] : await call("profile", { user, k: TASTES });
  await refresh();
  const popular = rows[0]?.source === "popular" ? "Nothing is known about them, so these are popular items." : null;
  return [
    heading(
      user === undefined ? "A visitor who likes" : "User",
      user ?? likes.join(", "),
      h("div.steering", chips, ["boost", "mute"].map((action) => steeringPicker(action, steer))),
    ),
    h(
      "div.columns.three",
      card("Recommended", popular ?? "Choose an item to see its score split up.", list),
      card("Why this item", "The contributions add up to the score.", why),
      card("Taste", "Learned from their history.", taste),
    ),
  ];
}

function steeringPicker(action, steer) {
  return featurePicker(`${action === "boost" ? "Boost" : "Mute"} a feature`, (feature) => steer(feature, action));
}

function chip(feature, action, onclick) {
  const attributes = { "aria-label": `Undo ${action} ${feature}`, "data-key": `undo ${feature}`, onclick };
  return h(`button.chip.${action}`, attributes, action === "boost" ? "Boosted" : "Muted", featureName(feature), "×");
}

function entry(row, current, rows, unsteered, onclick) {
  return h(
    "button.entry",
    { "aria-current": current, "data-key": row.item, onclick },
    h("span.rank", row.rank),
    h("span.label", h("strong", nameOf(row), unsteered && movement(row, unsteered)), h("small", { title: row.reason }, row.reason)),
    score(row, rows),
  );
}

/** How far boosting and muting moved an item. */
function movement(row, unsteered) {
  const before = unsteered.find((other) => other.item === row.item);
  if (!before) return h("span.moved.up", "▲ new in list");
  const places = before.rank - row.rank;
  return places ? h(`span.moved.${places > 0 ? "up" : "down"}`, `${places > 0 ? "▲" : "▼"} ${Math.abs(places)}`) : null;
}

function tastes(profile, controls) {
  if (!profile.length) return empty("No taste has been learned.");
  const top = largest(profile, "taste");
  const line = (row) =>
    h(
      "li.line",
      featureName(row.feature),
      controls(row.feature),
      bar(0, Math.abs(row.taste) / top, row.taste > 0 ? "up" : "down"),
      h("span.value", signed(row.taste)),
      row.evidence && h("small.evidence", { title: row.evidence }, row.evidence),
    );
  const group = (title, rows) => rows.length > 0 && [h("h3.group", title), h("ul.lines", rows.map(line))];
  const strongest = profile.toSorted((a, b) => Math.abs(b.taste) - Math.abs(a.taste));
  const dislikes = strongest.filter((row) => row.taste < 0).slice(0, 3);
  const likes = strongest.filter((row) => row.taste > 0).slice(0, TASTES - dislikes.length);
  return [group("Likes", likes), group("Dislikes", dislikes)];
}
