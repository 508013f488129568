// Sending a folder's files to the project, a few at a time. One that was cut off goes on where it stopped.

import { request } from "../shared/api.js";
import { pathOf } from "../shared/picker.js";
import { count } from "../shared/words.js";
import { state } from "./state.js";

const BATCH_BYTES = 24e6; // small enough that a failure loses little
const MOVIE = /^video\//; // no photo, table or run is one, and a card's movies would take longest to send

export class Upload {
  // Not randomUUID, which a page served over plain HTTP doesn't get.
  name = [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(16).padStart(8, "0")).join("");
  /** The files that weren't sent, each with the cause. */
  problems = [];
  sent = 0;

  #waiting;
  #total;

  constructor(files) {
    const shown = files.filter(
      (file) =>
        !pathOf(file)
          .split("/")
          .some((part) => part.startsWith(".")),
    );
    this.#waiting = shown.filter((file) => this.#canSend(file)).reverse();
    this.#total = this.#waiting.length;
  }

  async send({ signal, say }) {
    let oneByOne = 0; // files left of a batch that was refused, to find the one at fault
    while (this.#waiting.length) {
      const batch = this.#nextBatch(oneByOne > 0 ? 1 : state.overview.most_files);
      const body = new FormData();
      for (const file of batch) body.append("files", file, pathOf(file));
      const done = `${(this.#total - this.#waiting.length).toLocaleString("en")} of ${count(this.#total, "file")} sent.`;
      try {
        await request(`project/uploads/${this.name}`, { body, signal, say: () => say(`${done} Keep this tab open.`) });
        this.sent += batch.length;
      } catch (error) {
        const cause = [413, 422].includes(error.status) ? error.message : await whyUnreadable(batch);
        if (!cause) throw error;
        if (batch.length > 1) {
          oneByOne = batch.length;
          continue;
        }
        this.problems.push(`${pathOf(batch[0])}: ${cause}`);
      }
      signal.throwIfAborted();
      this.#waiting.length -= batch.length;
      oneByOne -= 1;
    }
  }

  #canSend(file) {
    const limit = state.overview.most_bytes;
    const cause = MOVIE.test(file.type)
      ? "it is a movie."
      : file.size > limit && `it is over the limit of ${limit / 1e6} MB.`;
    if (cause) this.problems.push(`${pathOf(file)}: ${cause}`);
    return !cause;
  }

  #nextBatch(mostFiles) {
    let room = Math.min(BATCH_BYTES, state.overview.most_bytes / 2);
    const next = this.#waiting.slice(-mostFiles).reverse();
    return next.filter((file, position) => (room -= file.size) > 0 || position === 0);
  }
}

/** A file that can't be read fails its request just as a lost connection does. */
async function whyUnreadable(files) {
  const read = files.map((file) => file.slice(0, 1).arrayBuffer());
  return Promise.all(read).then(
    () => null,
    () => "it can't be read. It may have been moved since you chose it.",
  );
}
