// A record's notes and details. Each is saved when it is left, and typed text stays until the service has it.

import { el, factRows, field, fill } from "../../shared/dom.js";
import { button, DETAILS } from "../controls.js";
import { dropNote, dropSavedNote, showRefusal } from "../saving.js";
import { mayChange } from "../state.js";

/** By record and field: unsaved text, and the saved text that it replaces. It outlasts a visit to another page. */
const drafts = new Map();

addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

export class DetailsForm {
  #fields;

  constructor(open, signal) {
    const { kind } = open.record;
    const line = (name, label, attributes) =>
      new DetailField(open, name, label, el("input", { autocomplete: "off", ...attributes }));
    this.#fields = [
      new DetailField(open, "notes", "Notes", el("textarea", { rows: 3 })),
      ...Object.entries(DETAILS).map(([name, label]) => line(name, label)),
      line("date", "Date", { type: "date" }),
      ...(kind === "plot" ? [line("plot_id", "Plot")] : []),
    ];
    const facts = el("dl", { class: "facts" });
    const showFacts = () => fill(facts, factRows(factsOf(open.record)));
    open.addEventListener("change", showFacts);
    showFacts();
    this.element = el(
      "section",
      { class: "card stack" },
      el("h2", {}, "Details"),
      el(
        "div",
        { class: "fields details" },
        this.#fields.map((each) => each.element),
      ),
      facts,
    );
    signal.addEventListener("abort", () => this.#fields.forEach((each) => each.save()));
  }

  enter() {
    this.element.querySelector("textarea").focus({ preventScroll: true });
    this.element.scrollIntoView({ block: "nearest" });
  }

  /** Resolves to whether nothing typed is left unsaved. If something is, the person is taken to it. */
  async saveAll() {
    const saved = await Promise.all(this.#fields.map((each) => each.save()));
    this.#fields[saved.indexOf(false)]?.callAttention();
    return saved.every(Boolean);
  }
}

/** What can't be edited here, as names and values. */
function factsOf({ photos, place, columns }) {
  const own = { Files: photos.map((photo) => photo.filename).join(", "), Place: place && placeInWords(place) };
  return [...Object.entries(own), ...Object.entries(columns)];
}

const placeInWords = ({ latitude, longitude, uncertainty }) =>
  `${latitude.toFixed(5)}, ${longitude.toFixed(5)}${uncertainty ? `, within ${Math.round(uncertainty)} m` : ""}`;

class DetailField {
  #open;
  #name;
  #label;
  #input;
  #key;
  #sending = null; // { text, result }
  #hasFailed = false;
  #note = el("div");

  constructor(open, name, label, input) {
    [this.#open, this.#name, this.#label, this.#input, this.#key] = [
      open,
      name,
      label,
      input,
      `${open.record.uid} ${name}`,
    ];
    this.element = el("div", { class: name }, field(label, input), this.#note);
    this.#hasFailed = drafts.has(this.#key);
    input.readOnly = !mayChange();
    input.value = drafts.get(this.#key)?.text ?? this.#saved;
    input.addEventListener("input", () => {
      drafts.set(this.#key, { replaces: this.#saved, ...drafts.get(this.#key), text: input.value });
      dropSavedNote();
    });
    input.addEventListener("blur", () => this.save());
    input.addEventListener("keydown", (event) => event.key === "Enter" && input.matches("input") && this.save());
    open.addEventListener("change", () => this.#show());
    this.#show();
  }

  get #saved() {
    const { record } = this.#open;
    return (this.#name in record.details ? record.details : record)[this.#name] ?? "";
  }

  /** Someone else saved other text after the person began to type. */
  get #isDisputed() {
    const draft = drafts.get(this.#key);
    return Boolean(draft) && ![draft.replaces, draft.text.trim(), this.#sending?.text.trim()].includes(this.#saved);
  }

  /** Resolves to whether the service now has what is typed. */
  async save() {
    const draft = drafts.get(this.#key);
    if (!draft) return true;
    if (this.#isDisputed) return false;
    if (this.#sending?.text === draft.text) return this.#sending.result;
    const cantBeEmpty = !(this.#name in this.#open.record.details);
    if (!this.#sending && (draft.text.trim() === this.#saved || (cantBeEmpty && !draft.text.trim())))
      return this.#settle(draft.text);
    const { text } = draft;
    const sending = { text, result: this.#open.edit({ [this.#name]: text }) };
    this.#sending = sending;
    this.#hasFailed = !(await sending.result);
    if (this.#sending === sending) this.#sending = null;
    if (!this.#hasFailed) return this.#settle(text);
    this.#show();
    return false;
  }

  callAttention() {
    if (this.#isDisputed) showRefusal(`Choose which text to keep under ${this.#label}.`);
    this.#input.focus();
  }

  /** `text` needs no saving any more, though the person may have typed on since. */
  #settle(text) {
    const draft = drafts.get(this.#key);
    if (draft?.text === text) drafts.delete(this.#key);
    else if (draft) draft.replaces = this.#saved;
    this.#hasFailed = false;
    this.#show();
    return true;
  }

  #show() {
    const draft = drafts.get(this.#key);
    if (!draft && this.#input.value !== this.#saved) this.#input.value = this.#saved;
    const act = (label, action) =>
      button(label, () => {
        this.#input.focus(); // the button is about to go
        action();
      });
    const keepMine = () => {
      drafts.get(this.#key).replaces = this.#saved;
      this.save();
    };
    const useTheirs = () => {
      this.#settle(this.#input.value);
      dropNote();
    };
    const note = (text, ...buttons) =>
      el("div", { class: "note danger stack" }, el("p", {}, text), el("div", { class: "buttons" }, buttons));
    if (this.#isDisputed)
      fill(
        this.#note,
        note(
          `Yours isn't saved. It was changed meanwhile to “${this.#saved}”.`,
          act("Keep mine", keepMine),
          act("Use theirs", useTheirs),
        ),
      );
    else
      fill(
        this.#note,
        draft &&
          this.#hasFailed &&
          note(
            "This isn't saved yet.",
            act("Save it", () => this.save()),
            act("Discard it", useTheirs),
          ),
      );
  }
}
