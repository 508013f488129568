// Small parts that the project's pages share.

import { modelsFor } from "../models/served.js";
import { withQuery } from "../shared/api.js";
import { el, field } from "../shared/dom.js";
import { KINDS, recordCount } from "./state.js";

export const STATUSES = {
  unchecked: "Not checked",
  checked: "Checked",
  set_aside: "Set aside",
  waiting: "Waiting",
  failed: "No answer",
};

export const DETAILS = { recorder: "Recorder", site: "Site", habitat: "Habitat", substrate: "Substrate" };

export const addressOf = (page, query = {}) => withQuery(`#${page}`, query);

/** Which plot a record is, and when and where it was made. */
export const whereAndWhen = ({ label, plot_id: plot, date, site }) =>
  [plot && plot !== label && `Plot ${plot}`, date, site].filter(Boolean);

export const standing = (status) => el("span", { class: `standing ${status}` }, STATUSES[status]);

export const keyHint = (key) => el("kbd", { "aria-hidden": "true" }, key);

/** A button that may have a one-key `shortcut`. Its `data-control` lets the focus find it after a redraw. */
export function button(label, onclick, { shortcut, ...attributes } = {}) {
  const hint = shortcut && keyHint(shortcut);
  const own = {
    type: "button",
    onclick,
    "aria-keyshortcuts": shortcut,
    "data-control": attributes["aria-label"] ?? label,
  };
  return el("button", { ...own, ...attributes }, label, hint);
}

/** One that changes the project. It is absent from a read-only page, and a double click counts once. */
export const decision = (label, onclick, attributes) =>
  button(label, onclick, { "data-decides": true, "data-changes": true, ...attributes });

/** `options` maps values to their labels. */
export const select = (attributes, options, chosen) =>
  el(
    "select",
    attributes,
    Object.entries(options).map(([value, label]) => el("option", { value, selected: value === chosen }, label)),
  );

export const choice = (attributes, title, explanation) =>
  el(
    "label",
    { class: "choice" },
    el("input", { type: "radio", ...attributes }),
    el("span", {}, title, explanation && el("small", {}, explanation)),
  );

export const pageHeader = (title, explanation, aside) =>
  el(
    "header",
    { class: "intro toolbar" },
    el("div", {}, el("h1", { tabindex: -1 }, title), explanation && el("p", {}, explanation)),
    aside,
  );

/** A page's heading, with links between specimens and plots where the project holds both. */
export function kindHeader(page, kind, title, explanation) {
  const kinds = Object.keys(KINDS).filter((each) => each === kind || recordCount(each));
  const link = (each) =>
    el("a", { href: addressOf(page, { kind: each }), "aria-current": String(each === kind) }, KINDS[each].title);
  return pageHeader(title, explanation, kinds.length > 1 && el("div", { class: "tabs" }, kinds.map(link)));
}

/** A field named `model`, which is shown only where a job has several. */
export function modelField(task) {
  const models = modelsFor(task);
  const names = Object.fromEntries(models.map(({ name }) => [name, name]));
  const chooser = select({ name: "model" }, names, models.find((model) => model.default)?.name);
  return Object.assign(field("Model", chooser), { hidden: models.length < 2 });
}

/** Says which part of a long list is on show. `onTurn` gets the offset of the page before or after. */
export function pager({ offset, size, total }, onTurn) {
  const [first, last, all] = [offset + 1, Math.min(offset + size, total), total].map((each) =>
    each.toLocaleString("en"),
  );
  return el(
    "div",
    { class: "pager" },
    total > size && button("Previous page", () => onTurn(Math.max(0, offset - size)), { disabled: !offset }),
    el("span", { class: "quiet" }, `${first} to ${last} of ${all}`),
    total > size && button("Next page", () => onTurn(offset + size), { disabled: offset + size >= total }),
  );
}

export const pageNamed = (name) => document.querySelector(`[data-page=${name}]`);

/** The link that led here may be gone or hidden, and the keyboard must go on from somewhere. */
export function rescueFocus(element) {
  const focused = document.activeElement;
  if (focused === document.body || !focused.checkVisibility()) element.focus({ preventScroll: true });
}
