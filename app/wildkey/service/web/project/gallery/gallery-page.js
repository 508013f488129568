// The Records page. The service filters, orders and pages the records, so their number doesn't slow it.

import { Activity } from "../../shared/activity.js";
import { request, withQuery } from "../../shared/api.js";
import { el, fill, keepingFocus } from "../../shared/dom.js";
import { addressOf, button, kindHeader, pageNamed, pager, rescueFocus, STATUSES } from "../controls.js";
import { filterForm, filtersIn, searchIn } from "../filters.js";
import { events, KINDS, kindIn, mayChange, recordCount } from "../state.js";
import { CardGrid } from "./cards.js";
import { SelectionBar } from "./selection.js";

const PAGE = 60; // records
const CAUTION = "Any fungus may be poisonous, flagged or not.";
const ALWAYS_OFFERED = ["", "unchecked", "checked"];

let left = {}; // the gallery's address and scroll position when a record was opened

export function showGallery(query, signal) {
  const kind = kindIn(query);
  let search = { ...searchIn(query), kind };
  let shown = null; // the service's last answer, as text
  const header = kindHeader("records", kind, KINDS[kind].title, kind === "observation" && CAUTION);
  const heading = header.querySelector("h1");
  const [status, top, bottom] = [el("div"), el("div", { class: "toolbar" }), el("div", { class: "toolbar" })];
  const activity = new Activity(status);
  const grid = new CardGrid({
    signal,
    addressOf: ({ uid }) => addressOf("record", { uid, ...search }),
    onSelect: () => selection.show(),
  });
  const selection = new SelectionBar(kind, grid, load);
  const offset = () => Number(search.offset) || 0;

  function change(values) {
    search = searchIn({ ...search, offset: 0, ...values });
    history.replaceState(null, "", addressOf("records", search));
    return load();
  }

  function load() {
    const ask = (work) => request(withQuery("project/records", { ...search, limit: PAGE }), { signal: work.signal });
    return activity.run(ask, { done: show, retry: load });
  }

  function show(gallery) {
    const { total, records } = gallery;
    if (!records.length && total) return change({ offset: Math.floor((total - 1) / PAGE) * PAGE });
    if (shown === (shown = JSON.stringify([search, gallery]))) return;
    grid.show(records, { withReasons: search.order === "queue", fallback: heading });
    selection.show();
    keepingFocus(pageNamed("records"), heading, () => {
      fill(top, statusTabs(gallery), queueLink(gallery));
      fill(bottom, total ? [pager({ offset: offset(), size: PAGE, total }, turnTo), exportLink()] : nothing());
    });
  }

  function statusTabs({ counts }) {
    const all = { "": Object.values(counts).reduce((sum, each) => sum + each, 0), ...counts };
    const current = search.status ?? "";
    const tab = (value) =>
      button(`${STATUSES[value] ?? "All"} ${all[value].toLocaleString("en")}`, () => change({ status: value }), {
        "aria-pressed": String(value === current),
        "data-control": `status ${value}`,
      });
    const offered = ["", ...Object.keys(STATUSES)].filter(
      (value) => all[value] || value === current || ALWAYS_OFFERED.includes(value),
    );
    return el("div", { class: "tabs", role: "group", "aria-label": "Status" }, offered.map(tab));
  }

  function queueLink({ counts }) {
    const href = addressOf("record", { kind, ...filtersIn(search), status: "unchecked", order: "queue" });
    return (
      counts.unchecked > 0 &&
      el("a", { class: "button primary", href, "data-control": "queue", "data-changes": true }, "Check the queue")
    );
  }

  const exportLink = () =>
    el("a", { href: addressOf("export", { kind, ...filtersIn(search) }), "data-control": "export" }, "Export these");

  async function turnTo(to) {
    await change({ offset: to });
    grid.element.querySelector("a")?.focus();
  }

  function nothing() {
    const words = recordCount(kind)
      ? "No record matches."
      : [`The project has no ${KINDS[kind].noun}s yet. `, mayChange() && el("a", { href: "#add" }, "Add some.")];
    return el("p", { class: "placeholder" }, el("span", {}, words));
  }

  const filters = filterForm(search, change, signal);
  fill(
    pageNamed("records"),
    header,
    el("div", { class: "stack" }, top, filters, status, selection.element, grid.element, bottom),
  );
  selection.show();
  rescueFocus(heading);
  for (const type of ["look", "records", "undone"]) events.addEventListener(type, load, { signal });
  signal.addEventListener("abort", () => activity.stop());
  grid.element.addEventListener("click", () => (left = { address: addressOf("records", search), scrollY }));
  load().then(() => signal.aborted || scrollTo(0, left.address === addressOf("records", search) ? left.scrollY : 0));
}
