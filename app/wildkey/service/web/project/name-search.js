// A field that searches the service's names, at any rank. A name counts only once it is picked.

import { request, withQuery } from "../shared/api.js";
import { el, field, fill } from "../shared/dom.js";
import { taxonLabel } from "../shared/words.js";
import { keyHint } from "./controls.js";
import { showRefusal } from "./saving.js";

const SUGGESTIONS = 7;
const PAUSE = 120; // milliseconds without a key before a search is sent

export class NameSearch {
  #task;
  #onPick;
  #search = null; // the controller of the latest one
  #searched = Promise.resolve();
  #options = el("ul", { class: "suggestions", "aria-label": "Suggestions" });
  #input = el("input", {
    placeholder: "Part of a name",
    maxlength: 200,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    "aria-keyshortcuts": "N",
    oninput: () => (this.#searched = this.#suggest()),
  });

  /** `onPick` gets a taxon, and resolves to whether it was saved. Until then the typed text stays. */
  constructor(label, task, onPick) {
    [this.#task, this.#onPick] = [task, onPick];
    const title = el("span", {}, label, keyHint("N"));
    this.element = el(
      "div",
      { "data-changes": true, onkeydown: (event) => this.#navigate(event) },
      field(title, this.#input),
      this.#options,
    );
  }

  focus() {
    this.#input.focus();
  }

  /** True unless a name is typed and not picked. It then says so, since checking now would leave that name out. */
  confirmEmpty() {
    const typed = this.#input.value.trim();
    if (!typed) return true;
    showRefusal(`You typed “${typed}” but picked no name. Pick one, or empty the field.`);
    this.#input.focus();
    return false;
  }

  async #suggest() {
    this.#search?.abort();
    const { signal } = (this.#search = new AbortController());
    const q = this.#input.value.trim();
    if (!q) return fill(this.#options);
    await new Promise((resolve) => setTimeout(resolve, PAUSE));
    try {
      const found = await request(withQuery("project/names", { task: this.#task, q, limit: SUGGESTIONS }), { signal });
      fill(
        this.#options,
        found.length ? found.map((each) => this.#option(each)) : el("li", { class: "quiet" }, "No name matches."),
      );
    } catch (error) {
      if (!signal.aborted) fill(this.#options, el("li", { class: "note danger", role: "alert" }, error.message));
    }
  }

  #option({ taxon, rank, source, matched }) {
    const label = taxonLabel(taxon);
    const isOtherName =
      source !== "typed" &&
      ![taxon.common_name, taxon.scientific_name].includes(matched) &&
      !matched.startsWith(taxon.species);
    const notes = [
      source === "typed" && "As typed, on no list",
      source !== "typed" && rank !== "species" && rank && `A ${rank}`,
      isOtherName && `Also called ${matched}`,
      ["checklist", "common"].includes(source) && rank === "species" && "Not in the model",
    ].filter(Boolean);
    if (notes.length) label.append(el("small", {}, notes.join(" · ")));
    const pick = async () => {
      const typed = this.#input.value;
      this.#input.focus();
      if ((await this.#onPick(taxon)) && this.#input.value === typed) this.#empty();
    };
    return el("li", {}, el("button", { type: "button", "data-decides": true, onclick: pick }, label));
  }

  #empty() {
    this.#input.value = "";
    this.#searched = this.#suggest();
  }

  /** Enter goes to the first suggestion and doesn't take it, so half a name never gives the wrong species. */
  async #navigate(event) {
    if (event.key === "Escape") this.#empty();
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: event.target === this.#input ? 1 : 0 }[event.key];
    if (!step) return;
    event.preventDefault();
    await this.#searched;
    const stops = [this.#input, ...this.#options.querySelectorAll("button")];
    stops[stops.indexOf(event.target) + step]?.focus();
  }
}
