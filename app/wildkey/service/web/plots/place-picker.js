// Picking a point or a box on a plot's picture, by pointer or by arrow keys.

import { el } from "../shared/dom.js";
import { ARROWS, onPhoto, pin } from "./geometry.js";

const STEP = 8; // pixels on the screen, so zooming in makes it finer. A shorter drag is a click
const FIRST_BOX = 4; // steps from its middle to each side

export class PlacePicker {
  /** In the photo's pixels: a point's x and y, a box's left, top, right and bottom, or null. */
  place = null;

  #picture;
  #options;
  #drag = null; // where it began: { point, x, y }
  #last = null; // the middle of the last place, from which the keys go on
  #marker = el("span", { hidden: true });

  /** `onPick` is called at every change, and `onConfirm` after a click or a drag, or Enter. */
  constructor(picture, { label, takesBoxes = false, onPick, onConfirm = () => {} }) {
    [this.#picture, this.#options] = [picture, { takesBoxes, onPick, onConfirm }];
    const attributes = {
      class: takesBoxes ? "place-picker boxes" : "place-picker",
      tabindex: 0,
      role: "application",
      "aria-label": label,
      onpointerdown: (event) => this.#press(event),
      onpointermove: (event) => this.#move(event),
      onpointerup: (event) => this.#release(event),
      onpointercancel: () => (this.#drag = null),
      onkeydown: (event) => this.#key(event),
    };
    this.element = el("div", attributes, this.#marker);
    picture.addControls(this.element);
  }

  clear() {
    this.#set(null);
  }

  #set(place) {
    this.place = place;
    this.#marker.hidden = !place;
    if (place) {
      this.#last = middleOf(place);
      pin(this.#marker, place, this.#picture.surface).className = place.length === 2 ? "target" : "mark draft";
    }
    this.#options.onPick(place);
  }

  #pointAt({ clientX, clientY }) {
    const [box, { surface }] = [this.element.getBoundingClientRect(), this.#picture];
    return onPhoto(
      [((clientX - box.x) / box.width) * surface.width, ((clientY - box.y) / box.height) * surface.height],
      surface,
    );
  }

  #hasDragged({ clientX, clientY }) {
    return Math.hypot(clientX - this.#drag.x, clientY - this.#drag.y) > STEP;
  }

  #press(event) {
    this.#drag =
      event.isPrimary && !event.button ? { point: this.#pointAt(event), x: event.clientX, y: event.clientY } : null;
    if (this.#drag && this.#options.takesBoxes) this.element.setPointerCapture(event.pointerId);
  }

  #move(event) {
    if (!this.#drag || !this.#options.takesBoxes) return;
    event.stopPropagation(); // or the drag would move an enlarged picture too
    if (this.#hasDragged(event)) this.#set(boxBetween(this.#drag.point, this.#pointAt(event)));
  }

  #release(event) {
    if (!this.#drag) return;
    const [isClick, { point }] = [!this.#hasDragged(event), this.#drag];
    this.#drag = null;
    if (isClick) this.#set(point);
    if (isClick || this.#options.takesBoxes) this.#options.onConfirm(event);
  }

  #key(event) {
    const direction = ARROWS[event.key];
    if (event.key === "Escape") this.clear();
    if (event.ctrlKey || event.metaKey || event.altKey || !(direction || event.key === "Enter")) return;
    event.preventDefault();
    const { surface } = this.#picture;
    if (!this.place) this.#set(onPhoto(this.#last ?? [surface.width / 2, surface.height / 2], surface));
    if (!direction) return this.#options.onConfirm(event);
    const step = Math.max(1, (STEP * surface.width) / this.element.clientWidth);
    const isResizing = event.shiftKey && this.#options.takesBoxes;
    this.#set(isResizing ? this.#resized(direction, step) : this.#moved(direction, event.shiftKey ? 5 * step : step));
    this.#marker.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** It stops at the photo's edges. */
  #moved([across, down], step) {
    const [left, top, right = left, bottom = top] = this.place;
    const { width, height } = this.#picture.surface;
    const shift = [
      Math.min(Math.max(across * step, -left), width - right),
      Math.min(Math.max(down * step, -top), height - bottom),
    ];
    return this.place.map((value, at) => Math.round(value + shift[at % 2]));
  }

  /** A point becomes a box. Right and down then enlarge it around its middle. */
  #resized([across, down], step) {
    const [[x, y], [left, top, right, bottom]] = [middleOf(this.place), this.place];
    const half = (side, by) => (this.place.length === 2 ? FIRST_BOX * step : Math.max(side / 2 + by * step, step));
    const [halfWidth, halfHeight] = [half(right - left, across), half(bottom - top, down)];
    const { surface } = this.#picture;
    return [...onPhoto([x - halfWidth, y - halfHeight], surface), ...onPhoto([x + halfWidth, y + halfHeight], surface)];
  }
}

const middleOf = ([left, top, right = left, bottom = top]) => [(left + right) / 2, (top + bottom) / 2];

const boxBetween = ([x0, y0], [x1, y1]) => [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
