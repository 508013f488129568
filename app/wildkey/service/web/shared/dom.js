// Building elements. Text only ever becomes text nodes, never markup.

export const byId = (id) => document.getElementById(id);

/** An HTML element. `onclick` and the like are listeners; false and null attributes and children are left out. */
export function el(tag, attributes = {}, ...children) {
  return fill(configure(document.createElement(tag), attributes), ...children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(configure(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Like `fill`, but a child that is already in its place isn't touched, so it keeps the focus and the caret. */
export function arrange(element, ...children) {
  const wanted = new Set(children.flat(Infinity).filter(Boolean));
  for (const child of [...element.children]) if (!wanted.has(child)) child.remove();
  let next = element.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = next.nextElementSibling;
    else element.insertBefore(child, next);
  }
  return element;
}

/** Styles go through the CSSOM, since the page's content security policy forbids style attributes. */
function configure(element, { style = {}, ...attributes }) {
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

/** Whether the focus is in a field, where it must be left. */
export const isTyping = () =>
  document.activeElement?.matches("input:not([type=checkbox], [type=radio], [type=range]), textarea, select") ?? false;

/** A control under its label. */
export const field = (label, control) => el("label", { class: "field" }, label, control);

export const toggle = (label, checkbox) => el("label", { class: "toggle" }, checkbox, label);

/** The rows of a `dl`, from pairs of a name and a value. A name without a value is left out. */
export const factRows = (pairs) =>
  pairs.filter(([, value]) => value).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]);

/** Rebuilds part of the page. The focus returns to the control with the same `data-control`, or else to `fallback`. */
export function keepingFocus(container, fallback, rebuild) {
  const focused = container.contains(document.activeElement) && document.activeElement;
  rebuild();
  if (!focused || (focused === document.activeElement && focused.checkVisibility() && !focused.disabled)) return;
  const same = (each) => each.dataset.control === focused.dataset.control && !each.disabled && each.checkVisibility();
  ([...container.querySelectorAll("[data-control]")].find(same) ?? fallback).focus({ preventScroll: true });
}

/** A link to another site, or null unless the address is http(s). */
export function outsideLink(address, text) {
  if (!/^https?:\/\//i.test(address ?? "")) return null;
  return el("a", { href: address, target: "_blank", rel: "noopener noreferrer" }, text);
}
