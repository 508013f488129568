// One record's page, and stepping on to the next.

import { Activity } from "../../shared/activity.js";
import { request, withQuery } from "../../shared/api.js";
import { el, fill, keepingFocus } from "../../shared/dom.js";
import { addressOf, button, decision, pageNamed, rescueFocus, standing, whereAndWhen } from "../controls.js";
import { searchIn } from "../filters.js";
import { PlotTools } from "../plot/tools.js";
import { dropSavedNote } from "../saving.js";
import { kindIn, mayChange, refreshQuietly } from "../state.js";
import { detailsCard, enterNotes } from "./details.js";
import { historyCard, newsNote } from "./history.js";
import { OpenRecord } from "./open-record.js";
import { specimenView } from "./specimen-view.js";
import { Trail } from "./trail.js";

export function showRecordPage(query, pageSignal) {
  const search = { ...searchIn(query), kind: kindIn(query) };
  const trail = new Trail(search);
  const isQueue = search.order === "queue" && search.status === "unchecked";
  const gallery = addressOf("records", isQueue && !query.uid ? { ...search, order: "", status: "" } : search);
  let visit = null; // aborted when its record is left
  let current = null; // the open record

  const heading = el("h1", { tabindex: -1 });
  const [badge, about, remaining, status] = [
    el("span"),
    el("p", { class: "quiet" }),
    el("span", { class: "quiet" }),
    el("div"),
  ];
  const body = el("div", { class: "stack" });
  const activity = new Activity(status);
  const tools = new PlotTools(query, reopen);
  const previous = button("Previous", () => step((uid) => trail.before(uid)), { shortcut: "K" });
  const next = button("Next", () => step((uid) => trail.after(uid)), { shortcut: "J" });

  /** `find` gives the record's uid, or none at the end. The record on show can't be finished meanwhile. */
  function go(find) {
    const load = async ({ signal }) => {
      const uid = await find();
      return uid && request(`project/records/${encodeURIComponent(uid)}`, { signal });
    };
    body.classList.add("busy");
    return activity.run(load, { done: show, failed: () => body.classList.remove("busy"), retry: () => go(find) });
  }

  /** What was typed is saved first, and the page stays if it can't be. */
  async function step(neighbour, onLeave) {
    const from = current;
    if (!from || !(await from.saveFields()) || from !== current) return;
    onLeave?.();
    await go(() => from.settled.then(() => neighbour(from.record.uid)));
  }

  function reopen(prepare) {
    step(
      (uid) => uid,
      () => {
        prepare();
        dropSavedNote();
      },
    );
  }

  /** Saves a decision that finishes the record, and goes on. Resolves to whether it was saved. */
  async function finish(edit) {
    const from = current;
    if (body.classList.contains("busy")) return false;
    body.classList.add("busy");
    const isSaved = (await from.saveFields()) && (await from.edit(edit));
    if (from !== current || pageSignal.aborted) return isSaved;
    if (isSaved) await go(() => trail.after(from.record.uid));
    else body.classList.remove("busy");
    return isSaved;
  }

  function show(record) {
    body.classList.remove("busy");
    visit?.abort();
    visit = new AbortController();
    keepingFocus(pageNamed("record"), heading, () => (record ? showRecord(record, visit.signal) : showEnd()));
    if (scrollY > 0) heading.closest("header").scrollIntoView();
    if (isQueue) countRemaining();
  }

  function showRecord(record, signal) {
    const { uid } = record;
    const returnHere = () => pageSignal.aborted || current?.record.uid === uid || go(() => uid);
    const open = new OpenRecord(record, signal, returnHere);
    const details = detailsCard(open);
    const news = el("div", { class: "record-news", role: "alert" });
    const controls = {
      finish,
      signal,
      sideActions: () => [sideActions(open, finish), button("Notes", () => enterNotes(details), { shortcut: "D" })],
    };
    const view = record.kind === "plot" ? tools.view(open, controls) : specimenView(open, controls);
    tools.tabs.hidden = record.kind !== "plot";
    const update = () => {
      const { label, status: state, exists } = open.record;
      fill(heading, label);
      fill(badge, standing(state));
      const reason = state === "unchecked" && isQueue ? [open.record.reason] : [];
      fill(about, [...whereAndWhen(open.record), ...reason].join(" · "));
      fill(
        news,
        newsNote(open.news),
        !exists &&
          el("p", { class: "note warning" }, "This specimen was joined to another, or its splitting was taken back."),
        open.record.errors.map((error) => el("p", { class: "note warning" }, error)),
      );
      view.hidden = !exists;
    };
    open.addEventListener("change", update, { signal });
    current = open;
    update();
    fill(body, news, view, el("div", { class: "record-more" }, details, historyCard(open)));
    [previous.disabled, next.disabled] = [!trail.before(uid), false];
    history.replaceState(null, "", addressOf("record", { uid, ...search, ...tools.query }));
  }

  function showEnd() {
    current = null;
    previous.disabled = next.disabled = tools.tabs.hidden = true;
    fill(heading, isQueue ? "The end of the queue" : "That was the last record");
    fill(badge);
    fill(about);
    const link = (page, label) => el("a", { class: "button", href: addressOf(page, { kind: search.kind }) }, label);
    fill(
      body,
      el(
        "div",
        { class: "placeholder" },
        el(
          "div",
          { class: "buttons" },
          link("records", "See all records"),
          mayChange() && link("learn", "Learn from them"),
          link("export", "Export them"),
        ),
      ),
    );
    refreshQuietly();
  }

  async function countRemaining() {
    const found = await request(withQuery("project/records", { ...search, offset: 0, limit: 0 })).catch(() => null);
    if (found) fill(remaining, `${found.total.toLocaleString("en")} to check`);
  }

  fill(
    pageNamed("record"),
    el(
      "header",
      { class: "record-header toolbar" },
      el("div", { class: "stepper" }, el("a", { href: gallery }, "All records"), remaining, previous, next),
      tools.tabs,
      el("div", { class: "record-title" }, el("div", {}, heading, badge), about),
    ),
    el("div", { class: "stack" }, status, body),
  );
  pageSignal.addEventListener("abort", () => {
    activity.stop();
    visit?.abort();
  });
  go(() => trail.start(query.uid)).then(() => rescueFocus(heading));
}

/** The decisions that a specimen and a plot share. */
function sideActions(open, finish) {
  const { status, checked } = open.record;
  if (status === "set_aside") return decision("Bring back", () => open.edit({ set_aside: false }));
  return [
    checked && decision("Make it unchecked", () => open.edit({ checked: false })),
    decision("Set aside", () => finish({ set_aside: true }), { shortcut: "X" }),
  ];
}
