// The record that is being checked: sending its edits in order, and noticing what others did meanwhile.

import { request } from "../../shared/api.js";
import { saving } from "../saving.js";
import { events, post } from "../state.js";

const TIME_TO_NOTICE = 1500; // milliseconds; an edit sooner after another's change was made without seeing it

/** Sends "change" whenever `record` is replaced. */
export class OpenRecord extends EventTarget {
  /** The history's entries that arrived from elsewhere, since the person last saved. */
  news = [];
  /** Its `SavedField`s. */
  fields = [];

  #queue = Promise.resolve();
  #failures = 0;
  #unnoticed = null; // { revision, until }: what the person had seen before the news
  #onUndone;

  /** `signal` ends the looking for others' changes. Edits that are on their way still go. */
  constructor(record, signal, onUndone) {
    super();
    this.record = record;
    this.#onUndone = onUndone;
    for (const type of ["look", "records"]) events.addEventListener(type, () => this.reload(), { signal });
    events.addEventListener("undone", () => this.reload({ isOwn: true }), { signal });
    signal.addEventListener("abort", () => this.fields.forEach((each) => each.save()));
  }

  /** Resolves once all that was asked for so far has been answered. */
  get settled() {
    return this.#queue;
  }

  /** Resolves to whether nothing typed is left unsaved. If something is, the person is taken to it. */
  async saveFields() {
    const saved = await Promise.all(this.fields.map((each) => each.save()));
    this.fields[saved.indexOf(false)]?.callAttention();
    return saved.every(Boolean);
  }

  /** Resolves to whether it was saved. */
  edit(edit) {
    const words = ({ record, change }) =>
      `${record.label}: ${record.history.find((each) => change && each.change === change)?.text ?? "It was already so."}`;
    return this.#save((revision) => post(`records/${this.record.uid}`, { ...edit, revision }), words);
  }

  /** `groups` has a list of photo ids for each specimen. */
  split(groups) {
    const { uid } = this.record;
    const send = async (revision) => {
      const reply = await post("regroup", { records: [{ uid, revision }], groups });
      return { ...reply, record: await this.#fetch().catch(() => this.record) };
    };
    return this.#save(send, ({ records }) => `Split into ${records.map((card) => card.label).join(" and ")}.`);
  }

  /** `isOwn` says that the person has just taken something back. */
  reload(options) {
    return this.#inTurn(() => this.#catchUp(options));
  }

  /** An edit that waited behind a refused one isn't sent: it too was made without knowing why. */
  async #save(send, words) {
    const [failures, unnoticed, askedAt] = [this.#failures, this.#unnoticed, Date.now()];
    const attempt = async () => {
      if (failures !== this.#failures) throw new Error("An earlier change was refused.");
      const isUnaware = this.#unnoticed && (this.#unnoticed !== unnoticed || askedAt < unnoticed.until);
      try {
        const reply = await send(isUnaware ? this.#unnoticed.revision : this.record.revision);
        this.#unnoticed = null;
        this.#show(reply.record, []);
        return reply;
      } catch (error) {
        await this.#catchUp();
        this.#failures += 1;
        if (error.status === 409) this.#unnoticed = null; // the refusal has told them
        throw error;
      }
    };
    return Boolean(await saving(() => this.#inTurn(attempt), words, this.#onUndone));
  }

  async #catchUp({ isOwn = false } = {}) {
    const [known, latest] = [this.record, await this.#fetch().catch(() => this.record)];
    if (latest.revision === known.revision) {
      // Labelled points add to the history, and leave the revision as it is.
      if (JSON.stringify(latest.history) !== JSON.stringify(known.history)) this.#show(latest, this.news);
      return;
    }
    const seen = new Set(known.history.map((event) => JSON.stringify(event)));
    const isExpected = (event) =>
      event.who === null ? isOwn || known.status === "waiting" : isOwn && event.taken_back_at;
    const news = latest.history.filter((event) => !seen.has(JSON.stringify(event)) && !isExpected(event));
    if (news.length) this.#unnoticed = { revision: known.revision, until: Date.now() + TIME_TO_NOTICE };
    this.#show(latest, [...news, ...this.news]);
  }

  #fetch() {
    return request(`project/records/${this.record.uid}`);
  }

  #show(record, news) {
    Object.assign(this, { record, news });
    this.dispatchEvent(new Event("change"));
  }

  #inTurn(work) {
    const result = this.#queue.then(work);
    this.#queue = result.catch(() => {});
    return result;
  }
}
