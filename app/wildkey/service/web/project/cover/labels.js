// The labels that the project's points can have, and the form that adds, renames and removes them.

import { labelColours } from "../../plots/colours.js";
import { request } from "../../shared/api.js";
import { el, field, fill, keepingFocus } from "../../shared/dom.js";
import { button, keyHint } from "../controls.js";
import { saving } from "../saving.js";
import { post } from "../state.js";

const USUAL = ["soil", "litter", "moss", "rock"];
const MOST_OFFERED = 12;

/** Sends "change" whenever `all` is replaced. */
export class Labels extends EventTarget {
  all = [];
  /** By the labels' names. */
  colours = new Map();

  #revision;
  #queue = Promise.resolve();

  async load(signal) {
    this.#show(await request("project/cover/labels", { signal }));
  }

  /** `edit` makes the new list from the present one. Resolves to whether it was saved. */
  async save(edit, words) {
    const send = () => {
      const labels = edit(this.all.map(({ id, name }) => ({ id, name })));
      return post("cover/labels", { revision: this.#revision, labels }).then(
        (view) => this.#show(view),
        (error) => this.load().then(() => Promise.reject(error)),
      );
    };
    const sent = this.#queue.then(send);
    this.#queue = sent.catch(() => {});
    return Boolean(
      await saving(
        () => sent,
        () => words,
      ),
    );
  }

  #show(view) {
    [this.#revision, this.all, this.colours] = [view.revision, view.labels, labelColours(view.labels)];
    this.dispatchEvent(new Event("change"));
    return view;
  }
}

/** `species` are the names on the plot's list, which are offered as labels. */
export function labelForm(labels, species) {
  const name = el("input", {
    required: true,
    maxlength: 200,
    autocomplete: "off",
    autocapitalize: "off",
    placeholder: "Species, group or ground",
    "aria-keyshortcuts": "/",
  });
  const add = (typed) => labels.save((all) => [...all, { name: typed }], `Added the label ${typed}.`);
  async function submit(event) {
    event.preventDefault();
    const typed = name.value.trim();
    name.value = ""; // so that the next one can be typed at once
    if (!(await add(typed))) name.value ||= typed;
  }
  const [offers, rows] = [el("div", { class: "tabs" }), el("ul", { class: "label-rows" })];
  const offered = el("details", {}, el("summary", {}, "Suggested labels"), offers);
  const editor = el("details", {}, el("summary", {}, "Rename labels, or change their keys"), rows);
  const element = el(
    "div",
    { class: "label-form" },
    el("form", { onsubmit: submit }, field(el("span", {}, "Add a label", keyHint("/")), name), el("button", {}, "Add")),
    el("p", { class: "quiet keys-only while-typing" }, "Press Esc to label with the keys again."),
    offered,
    editor,
  );

  function draw() {
    const held = new Set(labels.all.map((label) => label.name.toLowerCase()));
    const missing = [...USUAL, ...species].filter((each) => !held.has(each.toLowerCase())).slice(0, MOST_OFFERED);
    const offer = (each) => button(`+ ${each}`, () => add(each), { "aria-label": `Add the label ${each}` });
    keepingFocus(element, offered.firstChild, () => {
      fill(offers, missing.map(offer));
      fill(
        rows,
        labels.all.map((label) => labelRow(labels, label)),
      );
    });
    offered.open ||= !labels.all.length;
    editor.hidden = !labels.all.length;
  }
  labels.addEventListener("change", draw);
  draw();
  return element;
}

function labelRow(labels, { id, name, key, points, is_fixed: isFixed }) {
  function submit(event) {
    event.preventDefault();
    const edited = { id, name: nameInput.value, key: keyInput.value || null };
    labels.save((all) => all.map((each) => (each.id === id ? edited : each)), `Changed the label ${edited.name}.`);
  }
  const remove = () => labels.save((all) => all.filter((each) => each.id !== id), `Removed the label ${name}.`);
  const input = (what, attributes) =>
    el("input", { "aria-label": `${what} of ${name}`, "data-control": `${what} ${id}`, ...attributes });
  const nameInput = input("Name", { value: name, required: true, maxlength: 200, readonly: isFixed });
  const keyInput = input("Key", { value: key, maxlength: 1, pattern: "[0-9a-zA-Z]", title: "One letter or digit" });
  return el(
    "li",
    {},
    el(
      "form",
      { class: "buttons small", onsubmit: submit },
      nameInput,
      keyInput,
      el("button", { "aria-label": `Save ${name}`, "data-control": `save ${id}` }, "Save"),
      button("Remove", remove, { "aria-label": `Remove ${name}`, disabled: isFixed || points > 0 }),
    ),
  );
}
