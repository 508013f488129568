// Fetching a file from the service and handing it to the browser. A plain link couldn't send the API key.

import { Activity } from "./activity.js";
import { requestFile } from "./api.js";
import { el, fill } from "./dom.js";

const KEPT_FOR = 60_000; // milliseconds, since a browser may read the file some time after the click

export class Downloads {
  #progress = el("div");
  #activity = new Activity(this.#progress);
  #done = el("div", { class: "stack", role: "status" });

  /** They say how it is going. */
  elements = [this.#progress, this.#done];

  get(address) {
    fill(this.#done);
    this.#activity.run((work) => requestFile(address, { working: "Writing the file…", ...work }), {
      done: (file) => this.#save(file),
      retry: () => this.get(address),
    });
  }

  #save(file) {
    const href = URL.createObjectURL(file);
    el("a", { href, download: file.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEPT_FOR);
    fill(
      this.#done,
      el("p", { class: "quiet" }, `Downloaded ${file.name}.`),
      file.warnings.map((text) => el("p", { class: "note warning" }, text)),
    );
  }
}
