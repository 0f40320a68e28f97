// A search box with suggestions, following the ARIA combobox pattern.

import { call, newestOnly } from "./api.js";
import { featureName, fill, h } from "./dom.js";

let pickers = 0;

/** `find(text)` resolves to options {label, note, pick}. */
export function picker(label, find) {
  const id = `options-${++pickers}`;
  const newest = newestOnly();
  const list = h("ul.options", { id, role: "listbox", "aria-label": label, tabindex: -1, hidden: "" });
  let options = [];
  let active = 0;
  let searching;

  function show(found, index = 0) {
    [options, active] = [found ?? [], index];
    const entries = options.map((option, at) =>
      h(
        "li",
        { id: `${id}-${at}`, role: "option", "aria-selected": at === active, onclick: () => choose(option) },
        option.label,
        h("small", option.note),
      ),
    );
    fill(list, entries.length ? entries : h("li.empty", "Nothing matches")).hidden = !found;
    input.setAttribute("aria-expanded", Boolean(found));
    input.setAttribute("aria-activedescendant", entries[active]?.id ?? "");
    entries[active]?.scrollIntoView({ block: "nearest" });
  }

  function choose(option) {
    input.value = "";
    show(null);
    option.pick();
  }

  async function search() {
    const found = await newest(find(input.value.trim()));
    if (document.activeElement === input) show(found);
  }

  async function onkeydown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      if (options.length) show(options, (active + step + options.length) % options.length);
      else searching = search();
    } else if (event.key === "Escape") show(null);
    else if (event.key === "Enter") {
      await searching; // Fast typists reach Enter before the suggestions arrive.
      if (options.length) choose(options[active]);
    }
  }

  const input = h("input", {
    role: "combobox",
    placeholder: label,
    maxlength: 200,
    autocomplete: "off",
    "aria-label": label,
    "aria-controls": id,
    "aria-expanded": false,
    "aria-autocomplete": "list",
    oninput: () => (searching = search()),
    onclick: () => (searching = search()),
    onblur: () => show(null),
    onkeydown,
  });
  list.onmousedown = (event) => event.preventDefault(); // Or the box loses focus, and closes before the click.
  return h("div.picker", input, list);
}

export function featurePicker(label, pick) {
  return picker(label, async (text) => {
    const rows = await call("search_features", { text, k: 8 });
    return rows.map(({ feature }) => ({ label: featureName(feature), pick: () => pick(feature) }));
  });
}
