// A specimen's photos: one to zoom into, the others to choose from, and splitting some off.

import { el, fill, keepingFocus } from "../../shared/dom.js";
import { Zoom } from "../../shared/zoom.js";
import { decision } from "../controls.js";
import { loadPhoto, thumbnail } from "../photos.js";

export function specimenPhotos(open, signal) {
  const element = el("div", { class: "review-photo", tabindex: -1 });
  let drawn = null;
  const draw = () => {
    const photos = open.record.photos.filter(({ id }) => id);
    if (drawn === (drawn = String(photos.map(({ id }) => id)))) return;
    const none = el("p", { class: "placeholder" }, "The project has no copy of its photos.");
    keepingFocus(element, element, () => fill(element, photos.length ? viewer(photos, open, signal) : none));
  };
  open.addEventListener("change", draw);
  draw();
  return element;
}

function viewer(photos, open, signal) {
  let at = 0;
  const frame = el("div", { class: "picture" });
  const zoom = new Zoom(frame, { onEnlarged: () => loadPhoto(frame.firstChild, photos[at].id, "zoom", signal) });
  const caption = el("p", { class: "quiet" });
  const ids = photos.map(({ id }) => id);
  const others = photos.map(({ id, filename }, position) =>
    el("button", { "aria-label": `Show ${filename}`, onclick: () => show(position) }, thumbnail(id, signal)),
  );
  const alone = decision("Split this photo off", () => open.split([ids.toSpliced(at, 1), [ids[at]]]));
  const onwards = decision("Split from here on", () => open.split([ids.slice(0, at), ids.slice(at)]));

  function show(position) {
    const photo = photos[(at = position)];
    zoom.fit();
    zoom.setShape(photo);
    loadPhoto(
      fill(frame, el("img", { alt: photo.filename, draggable: "false" })).firstChild,
      photo.id,
      "screen",
      signal,
    );
    fill(caption, [photo.filename, photo.taken_at?.slice(11, 19)].filter(Boolean).join(" · "));
    onwards.hidden = at === 0 || at === photos.length - 1;
    others.forEach((other, each) => {
      other.ariaPressed = each === at;
      other.ariaKeyShortcuts = each === (at + 1) % photos.length ? "P" : null;
    });
  }

  show(0);
  const isGroup = photos.length > 1;
  return [
    zoom.element,
    isGroup &&
      el(
        "div",
        { class: "film", role: "group", "aria-label": "Its photos" },
        others,
        el("kbd", { title: "Shows the next photo", "aria-hidden": "true" }, "P"),
      ),
    el("div", { class: "toolbar" }, caption, isGroup && el("div", { class: "buttons small" }, alone, onwards)),
  ];
}
