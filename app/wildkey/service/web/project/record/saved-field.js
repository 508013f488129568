// A record's field that is saved when it is left. Typed text stays until the service has it.

import { el, fill } from "../../shared/dom.js";
import { button } from "../controls.js";
import { dropNote, dropSavedNote, showRefusal } from "../saving.js";
import { mayChange } from "../state.js";

/** By record and field: unsaved text, and the saved text that it replaces. It outlasts a visit to another page. */
const drafts = new Map();

addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

export class SavedField {
  /** Says that the text isn't saved, and offers what to do. */
  note = el("div", { class: "unsaved" });

  #open;
  #input;
  #key;
  #options;
  #sending = null; // { text, result }
  #hasFailed = false;

  /** `read` gives a record's saved text, and `edit` the edit that saves a text. Only an optional one can be emptied. */
  constructor(open, input, { name, ...options }) {
    [this.#open, this.#input, this.#key, this.#options] = [open, input, `${open.record.uid} ${name}`, options];
    open.fields.push(this);
    this.#hasFailed = this.isUnsaved;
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

  get isUnsaved() {
    return drafts.has(this.#key);
  }

  get #saved() {
    return this.#options.read(this.#open.record) ?? "";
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
    if (!this.#sending && (draft.text.trim() === this.#saved || (!this.#options.isOptional && !draft.text.trim())))
      return this.#settle(draft.text);
    const { text } = draft;
    const sending = { text, result: this.#open.edit(this.#options.edit(text)) };
    this.#sending = sending;
    this.#hasFailed = !(await sending.result);
    if (this.#sending === sending) this.#sending = null;
    if (!this.#hasFailed) return this.#settle(text);
    this.#show();
    return false;
  }

  callAttention() {
    if (this.#isDisputed) showRefusal(`Choose which text to keep under ${this.#options.label}.`);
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
        this.note,
        note(
          `Yours isn't saved. It was changed meanwhile to “${this.#saved}”.`,
          act("Keep mine", keepMine),
          act("Use theirs", useTheirs),
        ),
      );
    else
      fill(
        this.note,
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
