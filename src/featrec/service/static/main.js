// The page's frame: search, errors, and the view that the address names.

import { call, newestOnly } from "./api.js";
import { fill, h, link, nameOf } from "./dom.js";
import { features } from "./features.js";
import { draft, items } from "./items.js";
import { picker } from "./picker.js";
import { reference } from "./reference.js";
import { users } from "./users.js";

const views = { users, items, new: draft, features, api: reference };
const newest = newestOnly();
const main = document.querySelector("main");
const problem = document.querySelector("#problem");

async function route() {
  const [, name = "", query] = location.hash.match(/^#(\w*)\??(.*)/) ?? [];
  const view = Object.hasOwn(views, name) ? name : location.pathname.endsWith("/docs") ? "api" : "users";
  problem.hidden = true;
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#${view}` ? "page" : null;
  main.ariaBusy = true;
  fill(main, await newest(views[view](new URLSearchParams(query)))).ariaBusy = false;
}

async function usersAndItems(text) {
  const [people, things] = await Promise.all([call("search_users", { text, k: 4 }), call("search_items", { text, k: 6 })]);
  const option = (label, note, view, id) => ({ label, note, pick: () => (location.hash = link(view, { id })) });
  return [
    ...people.map((row) => option(row.user, "user", "users", row.user)),
    ...things.map((row) => option(nameOf(row), row.title ? `item ${row.item}` : "item", "items", row.item)),
  ];
}

const search = picker("Search users and items", usersAndItems);
fill(document.querySelector("#search"), search, h("kbd", { "aria-hidden": true }, "/"));

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, textarea")) return;
  event.preventDefault();
  search.querySelector("input").focus();
});
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (main.ariaBusy === "true") fill(main).ariaBusy = false; // The last view must not pass for the one that failed.
  fill(problem, event.reason instanceof TypeError ? "The service did not answer." : event.reason.message).hidden = false;
});
addEventListener("hashchange", async () => {
  await route();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});

await route();
const health = await call("health");
const counts = ["users", "items"].map((name) => `${health[name].toLocaleString("en")} ${name}`);
fill(document.querySelector("#model"), [`Model ${health.model}`, ...counts, ...health.problems].join(" · "));
