// The gallery's filters: their form, and their place in an address.

import { request, withQuery } from "../shared/api.js";
import { el, field, fill, toggle } from "../shared/dom.js";
import { select } from "./controls.js";

const PAUSE = 250; // milliseconds without a key before a search is sent
const LABELS = {
  q: "Search",
  name: "Name",
  site: "Site",
  recorder: "Recorder",
  plot_id: "Plot",
  since: "From",
  until: "Until",
  least_probability: "Best match",
  poisonous: "Poisonous",
  unfamiliar: "Unfamiliar",
};
const LISTED = { name: "names", site: "sites", recorder: "recorders", plot_id: "plot_ids" }; // in `GET /project/filters`
const ORDERS = {
  added: "As added",
  newest: "Last added first",
  queue: "Most in need first",
  surest: "Surest first",
  date: "By date",
  name: "By name",
};
const LIKELIHOODS = { "": "Any", 0.99: "At least 99%", 0.9: "At least 90%", 0.75: "At least 75%", 0.5: "At least 50%" };

export const only = (query, names) =>
  Object.fromEntries(Object.entries(query).filter(([name, value]) => value && names.includes(name)));

/** Those of an address's values that narrow the records down, apart from kind and status. */
export const filtersIn = (query) => only(query, Object.keys(LABELS));

/** Those that `GET /project/records` takes. */
export const searchIn = (query) => ({ ...filtersIn(query), ...only(query, ["kind", "status", "order", "offset"]) });

export const describeFilters = (query) =>
  Object.entries(filtersIn(query))
    .map(([name, value]) => (value === "true" ? LABELS[name] : `${LABELS[name]} “${value}”`))
    .join(", ");

/** `onChange` gets every filter and the order, with the unused ones empty. */
export function filterForm(search, onChange, signal) {
  const isPlots = search.kind === "plot";
  const input = (name, attributes) => field(LABELS[name], el("input", { name, value: search[name], ...attributes }));
  const tick = (name) =>
    toggle(LABELS[name], el("input", { type: "checkbox", name, value: "true", checked: name in search }));
  const listed = ["name", "site", "recorder", isPlots && "plot_id"]
    .filter(Boolean)
    .map((name) => el("select", { name }, valueOptions([], search[name])));
  const more = el(
    "details",
    { open: Object.keys(filtersIn(search)).some((name) => name !== "q") },
    el("summary", {}, "More filters"),
    el(
      "div",
      { class: "fields" },
      listed.map((list) => field(LABELS[list.name], list)),
      input("since", { type: "date" }),
      input("until", { type: "date" }),
      !isPlots && [
        field(LABELS.least_probability, select({ name: "least_probability" }, LIKELIHOODS, search.least_probability)),
        el("div", { class: "buttons" }, tick("poisonous"), tick("unfamiliar")),
      ],
    ),
  );
  const form = el(
    "form",
    { class: "filters", role: "search", onsubmit: (event) => event.preventDefault() },
    input("q", { type: "search", maxlength: 200, placeholder: "Name, site, notes or file" }),
    field("Order", select({ name: "order" }, ORDERS, search.order)),
    more,
  );

  onceEdited(
    form,
    () => onChange({ poisonous: "", unfamiliar: "", ...Object.fromEntries(new FormData(form)) }),
    signal,
  );
  more.addEventListener("toggle", async () => {
    const values =
      more.open && (await request(withQuery("project/filters", { kind: search.kind }), { signal }).catch(() => null));
    if (values) for (const list of listed) fill(list, valueOptions(values[LISTED[list.name]], list.value));
  });
  return form;
}

/** Calls `listener` after each edit of a form, but not between the keys of a word. */
export function onceEdited(form, listener, signal) {
  let timer;
  form.addEventListener("input", ({ target }) => {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || listener(), target.matches("[type=search], [type=date]") ? PAUSE : 0);
  });
}

/** In alphabetical order, and always with the chosen one. */
function valueOptions(counted, chosen) {
  const counts = new Map([...(chosen ? [[chosen, 0]] : []), ...counted.map(({ value, count }) => [value, count])]);
  const option = (value) =>
    el("option", { value, selected: value === chosen }, value, counts.get(value) && ` (${counts.get(value)})`);
  return [el("option", { value: "" }, "Any"), [...counts.keys()].sort(new Intl.Collator("en").compare).map(option)];
}
