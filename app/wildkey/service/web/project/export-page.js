// The Export page: choosing a format and what it may tell, and downloading it.

import { Activity } from "../shared/activity.js";
import { request, withQuery } from "../shared/api.js";
import { el, field, fill } from "../shared/dom.js";
import { Downloads } from "../shared/download.js";
import { count } from "../shared/words.js";
import { addressOf, button, choice, kindHeader, pageNamed, rescueFocus, select } from "./controls.js";
import { describeFilters, filtersIn } from "./filters.js";
import { holdingsOf, KINDS, kindIn } from "./state.js";

const LICENCES = {
  "": "Choose one",
  CC0: "CC0: no conditions",
  "CC-BY": "CC BY: with credit",
  "CC-BY-NC": "CC BY-NC: with credit, not for profit",
};
const PLACES = {
  "Leave them out": {},
  "Coarsened to 100 km": { coarsen: 100 },
  "Coarsened to 10 km": { coarsen: 10 },
  "Coarsened to 1 km": { coarsen: 1 },
  "Coarsened to 100 m": { coarsen: 0.1 },
  Exact: { coordinates: true },
};

const typed = {}; // the archive's fields, kept while other pages are open

export function showExportPage(query, signal) {
  const kind = kindIn(query);
  const filters = { ...filtersIn(query), kind };
  const header = kindHeader(
    "export",
    kind,
    `Export ${KINDS[kind].noun}s`,
    "A person's name or list replaces the model's. Records that are set aside are left out.",
  );
  const [status, downloads] = [el("div"), new Downloads()];
  const activity = new Activity(status);
  const which = select({}, { checked: "Only checked", "": "Unchecked too" }, "checked");
  const places = el(
    "select",
    {},
    Object.keys(PLACES).map((label) => el("option", {}, label)),
  );
  const archive = archiveFields();
  const form = el(
    "form",
    { class: "card two-columns", onchange: showArchiveFields, onsubmit: download },
    el("fieldset", { class: "choices" }, el("legend", {}, "Format"), formatChoices(kind)),
    el(
      "div",
      { class: "stack" },
      filterNote(filters),
      field("Records", which),
      field("Coordinates", places),
      archive,
      el("div", {}, el("button", { class: "primary" }, "Download")),
      status,
      downloads.elements,
    ),
  );

  function showArchiveFields() {
    archive.hidden = archive.disabled = form.elements.format.value !== "dwca";
  }

  function download(event) {
    event.preventDefault();
    const address = withQuery("project/export", {
      ...filters,
      status: which.value,
      ...PLACES[places.value],
      ...Object.fromEntries(new FormData(form)),
    });
    downloads.get(address);
  }

  function showCounts({ counts, total }) {
    which.options[0].textContent = `Only checked (${count(counts.checked, "record")})`;
    which.options[1].textContent = `Unchecked too (${count(total - counts.set_aside, "record")})`;
    if (!counts.checked) which.value = "";
  }

  fill(pageNamed("export"), header, el("div", { class: "stack" }, form, kind === "plot" && coverFiles(signal)));
  rescueFocus(header.querySelector("h1"));
  showArchiveFields();
  activity.run(() => request(withQuery("project/records", { ...filters, limit: 0 }), { signal }), { done: showCounts });
}

const formatChoices = (kind) =>
  holdingsOf(kind).formats.map(({ name, title }, at) =>
    choice({ name: "format", value: name, checked: at === 0 }, title),
  );

function archiveFields() {
  const text = (name, attributes) => el("input", { name, value: typed[name], autocomplete: "off", ...attributes });
  return el(
    "fieldset",
    { class: "stack", oninput: ({ target }) => (typed[target.name] = target.value) },
    field("Title of the data set", text("title")),
    field("Licence", select({ name: "licence", required: true }, LICENCES, typed.licence)),
    field("Contact", text("contact", { required: true, placeholder: "Given Surname <email>" })),
    field(
      "Web address of the photos (optional)",
      text("media_url", { type: "url", placeholder: "Where you will publish the Photos export" }),
    ),
  );
}

function filterNote(filters) {
  const words = describeFilters(filters);
  const all = el("a", { href: addressOf("export", { kind: filters.kind }) }, "Export all instead");
  return words && el("p", { class: "note" }, `Only records that match the gallery's filters: ${words}. `, all);
}

/** It shows once any point is labelled. */
function coverFiles(signal) {
  const downloads = new Downloads();
  const offer = (label, file) => button(label, () => downloads.get(`project/cover/${file}`));
  const card = el(
    "section",
    { class: "card stack", hidden: true },
    el("h2", {}, "Cover from points"),
    el(
      "p",
      { class: "quiet" },
      "The labelled points of all plots as a table, and the model that they teach, as a bundle for use elsewhere.",
    ),
    el(
      "div",
      { class: "buttons" },
      offer("Download the points", "points"),
      offer("Download the cover model", "bundle"),
    ),
    downloads.elements,
  );
  request("project/cover/labels", { signal }).then(
    ({ labels }) => (card.hidden = !labels.some((label) => label.points)),
    () => (card.hidden = false),
  );
  return card;
}
