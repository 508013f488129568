// The threshold's slider. It only collects a number: the service decides which species that lists.

import { el } from "../shared/dom.js";

const PAUSE = 400; // milliseconds without a step before the slider counts as set

export class ThresholdSlider {
  #timer = null;
  #figure = el("span", { class: "figure" });
  #input = el("input", { type: "range", max: 1, step: 0.01, "aria-label": "Threshold" });

  element = el("div", { class: "slider" }, el("span", {}, "Threshold"), this.#input, this.#figure);

  /** `onMove` is called at every step, and `onSet` with the threshold once it comes to rest. */
  constructor({ onMove, onSet }) {
    this.#input.addEventListener("input", () => {
      this.#figure.textContent = this.#input.valueAsNumber.toFixed(2);
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => {
        this.#timer = null;
        onSet(this.#input.valueAsNumber);
      }, PAUSE);
      onMove();
    });
  }

  get isMoving() {
    return this.#timer !== null;
  }

  show(threshold, { least = 0, disabled = false } = {}) {
    Object.assign(this.#input, { min: Math.floor(least * 100) / 100, disabled });
    if (this.isMoving) return;
    this.#input.value = threshold;
    this.#figure.textContent = threshold.toFixed(2);
  }
}
