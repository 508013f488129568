// A plot's labelled points. A label shows at once and is sent in the background, so labelling never waits.

import { KeyWithheld } from "../../shared/api-key.js";
import { request } from "../../shared/api.js";
import { count } from "../../shared/words.js";
import { dropNote, showRefusal } from "../saving.js";
import { post } from "../state.js";

const RETRY_AFTER = 2000; // milliseconds

/** By record: the points that are still being sent. They outlast a visit to another page. */
const unsent = new Map();

addEventListener("beforeunload", (event) => unsent.size && event.preventDefault());

export const pointsOf = (uid) => unsent.get(uid) ?? new Points(uid);

/** Sends "change" whenever there is something new to show, and "saved" whenever the service has new points. */
class Points extends EventTarget {
  /** The random point to label now. It moves on only when the person acts, whatever the service says meanwhile. */
  current = null;

  #uid;
  #saved = null; // the service's `PointsView`
  #pending = new Map(); // id -> a point with its new label, or with `isRemoved`. The latest is last
  #batch = null; // those of them that are on their way. It is sent again unchanged until the service answers
  #isSending = false;
  #hasFailed = false;
  #retry;

  constructor(uid) {
    super();
    this.#uid = uid;
  }

  get isSaved() {
    return !this.#pending.size;
  }

  /** In the order of their labelling. */
  get all() {
    const saved = this.#saved?.points.filter(({ id }) => !this.#pending.has(id)) ?? [];
    return [...saved, ...[...this.#pending.values()].filter((point) => !point.isRemoved)];
  }

  /** The random points that count, in the present frame. */
  get random() {
    return this.all.filter((point) => point.is_random && point.counts);
  }

  get extra() {
    return this.all.filter((point) => !point.is_random);
  }

  /** While labels are being sent, the service's answers to them are newer. */
  async load(signal) {
    const before = this.#saved;
    const view = this.isSaved && (await request(`project/records/${this.#uid}/points`, { signal }));
    if (!view || !this.isSaved || this.#saved !== before) return;
    this.#saved = view;
    this.#moveOn();
  }

  /** Null says that the person can't tell. */
  labelCurrent(label) {
    const isTaken = this.all.some(({ id }) => id === this.current.id); // by someone else, while it was on show
    if (!isTaken) this.#change({ ...this.current, label, is_random: true, counts: true });
    this.#moveOn();
  }

  addExtra([x, y], label) {
    this.#change({ id: `${x},${y}`, x, y, label, is_random: false });
    this.#announce("change");
  }

  /** A random point is then the current one again. */
  remove(point) {
    this.#change({ ...point, isRemoved: true });
    this.#moveOn();
  }

  #change(point) {
    this.#pending.delete(point.id);
    this.#pending.set(point.id, point);
    unsent.set(this.#uid, this);
    this.#send();
  }

  #moveOn() {
    const labelled = new Set(this.all.map(({ id }) => id));
    const undone = [...this.#pending.values()].findLast((point) => point.isRemoved && point.is_random);
    const next = undone ?? this.#saved.next.find(({ id }) => !labelled.has(id));
    this.current = next ? { id: next.id, x: next.x, y: next.y } : null;
    this.#announce("change");
  }

  #announce(type) {
    this.dispatchEvent(new Event(type));
  }

  async #send() {
    if (this.#isSending) return;
    this.#isSending = true;
    clearTimeout(this.#retry);
    try {
      while (!this.isSaved) await this.#sendBatch();
      unsent.delete(this.#uid);
    } catch (error) {
      showRefusal(`${error.message} Keep this tab open: ${count(this.#pending.size, "point")} will be sent again.`);
      this.#hasFailed = true;
      if (!(error instanceof KeyWithheld)) this.#retry = setTimeout(() => this.#send(), RETRY_AFTER);
    }
    this.#isSending = false;
  }

  async #sendBatch() {
    const batch = (this.#batch ??= [...this.#pending.values()]);
    const labelled = batch.filter((point) => !point.isRemoved);
    const edit = {
      revision: this.#saved.revision,
      random: labelled.filter((point) => point.is_random).map(({ id, label }) => ({ id, label })),
      extra: labelled.filter((point) => !point.is_random).map(({ x, y, label }) => ({ x, y, label })),
      remove: batch.filter((point) => point.isRemoved).map(({ id }) => id),
    };
    try {
      this.#saved = (await post(`records/${this.#uid}/points`, edit)).view;
      this.#forget(batch);
      if (this.#hasFailed) dropNote();
    } catch (error) {
      if (!error.isFinal) throw error;
      await this.#recover(error, batch);
    }
    [this.#batch, this.#hasFailed] = [null, false];
    if (this.current) this.#announce("change");
    else this.#moveOn();
    this.#announce("saved");
  }

  #forget(points) {
    for (const point of points) if (this.#pending.get(point.id) === point) this.#pending.delete(point.id);
  }

  /** After another person's change, the labels that it left valid are sent again. Theirs are never overwritten. */
  async #recover(refusal, batch) {
    const [before, now] = [this.#saved, await request(`project/records/${this.#uid}/points`)];
    const labelIn = (view, id) => view.points.find((point) => point.id === id)?.label;
    const isDealt = (id) => [...now.next, ...now.points].some((point) => point.id === id);
    const isOverruled = ({ id, is_random: isRandom }) =>
      labelIn(before, id) !== labelIn(now, id) || (isRandom && !isDealt(id));
    const overruled = [...this.#pending.values()].filter(isOverruled);
    const mayTryAgain = refusal.status === 409 && (overruled.length > 0 || now.revision !== before.revision);
    const lost = mayTryAgain ? overruled : batch;
    this.#saved = now;
    this.#forget(lost);
    if (!mayTryAgain || !isDealt(this.current?.id)) this.current = null;
    const cause = mayTryAgain ? "Someone else labelled the same, or moved the frame. Theirs holds." : refusal.message;
    if (lost.length) showRefusal(`${count(lost.length, "point")} of yours: ${cause}`);
    else if (this.#hasFailed) dropNote();
  }
}
