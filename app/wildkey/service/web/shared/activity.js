// One piece of work at a time, with its progress or its error on show.

import { keyEvents, KeyWithheld } from "./api-key.js";
import { el, fill } from "./dom.js";

export class Activity {
  #progress = el("div", { role: "status" });
  #problem = el("div", { role: "alert" });
  #controller = null;

  constructor(container) {
    container.classList.add("activity");
    fill(container, this.#progress, this.#problem);
  }

  /** Replaces any work under way. `work` gets `{ signal, say }`. Without `retry`, an error offers no second try. */
  async run(work, { done, failed, retry }) {
    this.stop();
    const { signal } = (this.#controller = new AbortController());
    const say = (text) => signal.aborted || fill(this.#progress, el("p", { class: "note working" }, text));
    try {
      const result = await work({ signal, say });
      if (signal.aborted) return;
      fill(this.#progress);
      done(result);
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof KeyWithheld && retry) keyEvents.addEventListener("given", () => retry(), { signal });
      const again = retry && !error.isFinal && el("button", { onclick: retry }, "Try again");
      const dismiss = el("button", { onclick: () => fill(this.#problem) }, "Dismiss");
      const buttons = el("span", { class: "buttons" }, again, dismiss);
      fill(this.#progress);
      fill(this.#problem, el("p", { class: "note danger toolbar" }, el("span", {}, error.message), buttons));
      failed?.(error);
    }
  }

  stop() {
    this.#controller?.abort();
    fill(this.#progress);
    fill(this.#problem);
  }
}
