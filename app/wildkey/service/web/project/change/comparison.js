// Two visits to one plot side by side, with what changed between them.

import { Activity } from "../../shared/activity.js";
import { request } from "../../shared/api.js";
import { el, fill, keepingFocus } from "../../shared/dom.js";
import { count, day, labelName } from "../../shared/words.js";
import { addressOf, select, standing } from "../controls.js";
import { visitPicture } from "../photos.js";

const CHANGES = { gained: "Gained", lost: "Lost", increased: "More", decreased: "Less", unchanged: "Same" };
const SOURCES = { person: "by a person", model: "by the model" };

/** Where the plot has more than two visits, the person can choose the two. */
export function comparisonCard(plot, signal) {
  const [title, verdict, status, body] = [
    el("h2", { tabindex: -1 }, plot.plot_id),
    el("span"),
    el("div"),
    el("div", { class: "stack" }),
  ];
  const [activity, methods] = [new Activity(status), el("p", { class: "methods" })];
  const days = plot.visits.filter(({ date }, at) => date !== plot.visits[at - 1]?.date); // a day's photos are pooled

  function show(pair) {
    const { before, after, change, warnings } = pair;
    const compare = (first, second) =>
      activity.run(() => request(`project/change/${first}/${second}`, { signal }), {
        done: (other) => {
          show(other);
          fill(methods, other.methods);
          methods.parentElement.hidden = false;
        },
        failed: () => show(pair),
      });
    const earlier = chooser(
      "Earlier",
      days.filter(({ date }) => date < after.date),
      before,
      (uid) => compare(uid, after.uid),
    );
    const later = chooser(
      "Later",
      days.filter(({ date }) => date > before.date),
      after,
      (uid) => compare(before.uid, uid),
    );
    fill(verdict, verdictOf(change));
    keepingFocus(body, title, () =>
      fill(
        body,
        el("div", { class: "side-by-side" }, visitFigure(before, earlier, signal), visitFigure(after, later, signal)),
        [change.refusal, change.note, ...warnings].map((text) => text && el("p", { class: "note warning" }, text)),
        !change.refusal && findings(change),
      ),
    );
  }

  show(plot);
  return el(
    "article",
    { class: "card stack comparison", "aria-label": plot.plot_id },
    el("header", { class: "toolbar" }, title, verdict),
    status,
    body,
    el("details", { hidden: true }, el("summary", {}, "Methods for these two visits"), methods),
  );
}

function verdictOf({ refusal, changed }) {
  if (refusal) return el("span", { class: "standing failed" }, "Not compared");
  return el("span", { class: changed ? "standing checked" : "standing" }, changed ? "Changed" : "No real change");
}

/** A visit's date, which is a choice where there are several. */
function chooser(side, visits, shown, onChoose) {
  if (visits.length < 2) return el("strong", {}, day(shown.date));
  const attributes = {
    "aria-label": `${side} visit`,
    "data-control": side,
    onchange: ({ target }) => onChoose(target.value),
  };
  return select(
    attributes,
    Object.fromEntries(visits.map(({ uid, date }) => [uid, day(date)])),
    visits.find(({ date }) => date === shown.date)?.uid,
  );
}

const visitFigure = ({ uid, label, status, ...visit }, date, signal) =>
  el(
    "figure",
    {},
    visitPicture(visit, signal),
    el(
      "figcaption",
      {},
      date,
      standing(status),
      el("a", { href: addressOf("record", { uid, kind: "plot" }), "aria-label": `Open ${label}` }, "Open"),
    ),
  );

function findings({ species, before, after }) {
  const real = species.filter((each) => each.is_real);
  const same = species.filter((each) => each.change === "unchanged");
  const explained = species.filter((each) => !each.is_real && each.change !== "unchanged");
  const table = (name, rows) => changeTable(name, rows, [before, after]);
  const folded = (name, rows) =>
    rows.length > 0 && el("details", {}, el("summary", {}, `${name} (${rows.length})`), table(name, rows));
  return el(
    "div",
    {},
    !species.length && el("p", { class: "quiet" }, "Neither visit lists a species."),
    real.length > 0 && [el("h3", {}, count(real.length, "real change")), table("Real changes", real)],
    folded("Differences that reframing or the intervals explain", explained),
    folded("Unchanged", same),
  );
}

function changeTable(name, rows, visits) {
  const headings = ["Species or label", ...visits.map(({ date }) => day(date)), "Change"];
  const row = (each) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, labelName(each.species, each.is_taxon && "species"), el("small", {}, each.reason)),
      [each.before, each.after].map(sighting),
      el(
        "td",
        {},
        el("span", { class: each.is_real && `real ${each.change}` }, CHANGES[each.change]),
        each.cover_change !== null && el("small", {}, signed(each.cover_change)),
      ),
    );
  return el(
    "table",
    { class: "figures changes", "aria-label": name },
    el(
      "thead",
      {},
      el(
        "tr",
        {},
        headings.map((text) => el("th", { scope: "col" }, text)),
      ),
    ),
    el("tbody", {}, rows.map(row)),
  );
}

const signed = (points) => `${points < 0 ? "−" : "+"}${Math.abs(points).toFixed(1)} points`;

function sighting({ listed, source, score, abundance }) {
  const scored = source === "model" && score !== null ? `, score ${score.toFixed(2)}` : "";
  if (!abundance) return el("td", {}, listed ? "Present" : "Not listed", el("small", {}, SOURCES[source] + scored));
  const { percent, low, high, code } = abundance;
  const range = low < high && el("small", {}, `${Number(low.toFixed(1))} to ${Number(high.toFixed(1))}%`);
  return el("td", {}, code ?? `${Number(percent.toFixed(1))}%`, range, el("small", {}, SOURCES[abundance.source]));
}
