// The order in which records are stepped through. It is fixed as it is fetched, since checking reorders the queue.

import { request, withQuery } from "../../shared/api.js";

const BATCH = 100; // records

export class Trail {
  #uids = [];
  #search;
  #offset;

  constructor(search) {
    this.#search = search;
    this.#offset = Number(search.offset) || 0;
  }

  /** `uid` comes first if it no longer matches the search. Without one, gives the first that does. */
  async start(uid) {
    if (!this.#uids.length) await this.#extend();
    if (uid && !this.#uids.includes(uid)) this.#uids.unshift(uid);
    return uid ?? this.#uids[0];
  }

  before(uid) {
    return this.#uids[this.#uids.indexOf(uid) - 1];
  }

  /** Undefined after the last. */
  async after(uid) {
    if (this.#uids.at(-1) === uid) await this.#extend();
    return this.#uids[this.#uids.indexOf(uid) + 1];
  }

  /** From the start, since the records that were dealt with may have left the search. */
  async #extend() {
    const known = new Set(this.#uids);
    for (let offset = this.#offset; ; offset += BATCH) {
      const { records } = await request(withQuery("project/records", { ...this.#search, offset, limit: BATCH }));
      this.#uids.push(...records.map(({ uid }) => uid).filter((uid) => !known.has(uid)));
      if (this.#uids.length > known.size || records.length < BATCH) return;
    }
  }
}
