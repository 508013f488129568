// The Change page: how each plot changed between two visits, the methods, and the report as a file.

import { Activity } from "../../shared/activity.js";
import { request, withQuery } from "../../shared/api.js";
import { el, field, fill } from "../../shared/dom.js";
import { Downloads } from "../../shared/download.js";
import { count } from "../../shared/words.js";
import { addressOf, button, pageHeader, pageNamed, pager, rescueFocus, select } from "../controls.js";
import { onceEdited, only } from "../filters.js";
import { comparisonCard } from "./comparison.js";

const PAGE = 10; // plots
const FILTERS = ["q", "plot_id", "since", "until"];
const FORMATS = { html: "Web page, with the photos", csv: "Spreadsheet (CSV)", json: "JSON" };
const ABOUT =
  "A change counts as real only if a slightly different frame, or the uncertainty of cover, can't explain it.";

export function showChangePage(query, signal) {
  let filters = only(query, FILTERS);
  const header = pageHeader("Change between visits", ABOUT);
  const heading = header.querySelector("h1");
  const [status, body] = [el("div"), el("div", { class: "stack" })];
  const [activity, downloads] = [new Activity(status), new Downloads()];
  const format = select({ "aria-label": "Format of the report" }, FORMATS);
  const download = () => downloads.get(withQuery("project/change/report", { ...filters, format: format.value }));
  const report = el("div", { class: "buttons" }, format, button("Download the report", download, { class: "primary" }));
  const input = (label, name, attributes) => field(label, el("input", { name, value: filters[name], ...attributes }));
  const form = el(
    "form",
    { class: "change-filters", role: "search", onsubmit: (event) => event.preventDefault() },
    input("Search", "q", { type: "search", maxlength: 200, placeholder: "Plot, site or species" }),
    input("Visits from", "since", { type: "date" }),
    input("Visits until", "until", { type: "date" }),
  );

  function load(offset) {
    history.replaceState(null, "", addressOf("change", { ...filters, offset: offset || null }));
    const ask = (work) =>
      request(withQuery("project/change", { ...filters, offset, limit: PAGE }), { working: "Comparing…", ...work });
    return activity.run(ask, { done: (found) => show(found, offset), retry: () => load(offset) });
  }

  function show({ total, plots, summary, methods, left_out: leftOut, left_out_total: leftOutTotal }, offset) {
    if (total && !plots.length) return load(0);
    const turnTo = (to) => load(to).then(() => heading.focus());
    fill(
      body,
      filters.plot_id &&
        el(
          "p",
          { class: "note" },
          `Only the plot ${filters.plot_id}. `,
          el("a", { href: "#change" }, "Show all plots"),
        ),
      total > 0 && el("div", { class: "toolbar" }, el("p", {}, summary), report),
      downloads.elements,
      total ? plots.map((plot) => comparisonCard(plot, signal)) : nothing(Object.keys(filters).length > 0),
      total > PAGE && pager({ offset, size: PAGE, total }, turnTo),
      leftOutNote(leftOut, leftOutTotal),
      total > 0 &&
        el(
          "section",
          { class: "card stack", "aria-label": "Methods" },
          el("h2", {}, "Methods"),
          el("p", { class: "methods" }, methods),
        ),
    );
  }

  function search() {
    filters = only({ ...filters, ...Object.fromEntries(new FormData(form)) }, FILTERS);
    load(0);
  }

  fill(pageNamed("change"), header, el("div", { class: "stack" }, form, status, body));
  rescueFocus(heading);
  onceEdited(form, search, signal);
  signal.addEventListener("abort", () => activity.stop());
  load(Number(query.offset) || 0);
}

const nothing = (isFiltered) =>
  el(
    "div",
    { class: "placeholder" },
    el("h2", {}, isFiltered ? "No plot matches with two visits" : "No plot has two visits yet"),
    el(
      "p",
      {},
      "Visits belong together when they have the same Plot and different dates. Set both under a record's Details, or in a table that you add with the photos.",
    ),
  );

function leftOutNote(records, total) {
  const row = ({ id, uid, cause }) =>
    el("li", {}, uid ? el("a", { href: addressOf("record", { uid, kind: "plot" }) }, id) : id, `: ${cause}`);
  return (
    records.length > 0 &&
    el(
      "details",
      { class: "note warning" },
      el("summary", {}, `Left out: ${count(total, "record")}`),
      el("ul", { class: "skipped" }, records.map(row)),
      total > records.length && el("p", {}, "These are the first few. The report names them all."),
    )
  );
}
