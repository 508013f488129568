// One-key shortcuts, and keeping one press from counting as two.

import { isTyping } from "../shared/dom.js";

const BOUNCE = 350; // milliseconds; a second press so soon was meant for what was on show at the first

/**
 * A key presses the visible button, or enters the field, that names it in `aria-keyshortcuts`. While an element with
 * `data-owns-keys` is on the page, only its own count, so that a slip of the finger does nothing else.
 */
export function listenForKeys() {
  let last = {};
  document.addEventListener("keydown", (event) => {
    const { key, timeStamp: at } = event;
    if (key === "Escape" && isTyping() && event.target.closest("[data-drawn-anew]")) leaveField(event.target);
    if (event.ctrlKey || event.metaKey || event.altKey || isTyping() || document.querySelector("dialog[open]")) return;
    if (event.repeat && key === "Enter" && event.target.matches("[data-decides]")) return event.preventDefault();
    const scope = document.querySelector("[data-owns-keys]") ?? document;
    const named = scope.querySelectorAll(`[aria-keyshortcuts="${CSS.escape(key)}" i]`);
    const control = [...named].find((each) => each.checkVisibility());
    if (!control) return;
    event.preventDefault();
    const isBounce = key === last.key && at - last.at < BOUNCE && control.matches("[data-decides]");
    const isHeld = event.repeat && control.closest("[data-changes]");
    last = { key, at };
    if (control.matches("input, textarea")) control.focus();
    else if (!isBounce && !isHeld) control.click();
  });

  // After a decision, another record or species may lie under the pointer.
  const ignoreSecondClick = (event) =>
    event.detail > 1 && event.target.closest("[data-decides]") && event.stopPropagation();
  document.addEventListener("click", ignoreSecondClick, { capture: true });
}

/** To the page's heading, where the shortcuts work again. */
const leaveField = (field) =>
  field
    .closest("[data-page]")
    .querySelector("h1")
    .focus({ preventScroll: !field.closest(".details") });
