// The project's photos. They are behind the API key, which an `img` can't send, so each is fetched.

import { PlotPicture } from "../plots/plot-picture.js";
import { requestFile, withQuery } from "../shared/api.js";
import { el } from "../shared/dom.js";

const wanted = new WeakMap(); // image -> its latest request
const onceInView = new WeakMap(); // image -> what to do then
const observer = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach(({ target }) => onceInView.get(target)()),
  { rootMargin: "300px" },
);

/** `size` is thumbnail, screen or zoom. The picture on show stays until the new one has arrived. */
export async function loadPhoto(image, id, size, signal) {
  const fetching = requestFile(withQuery(`project/photos/${id}`, { size }), { signal });
  wanted.set(image, fetching);
  const file = await fetching.catch(() => null);
  if (wanted.get(image) !== fetching || signal.aborted) return;
  image.parentElement?.classList.toggle("photo-failed", !file && !image.naturalWidth);
  if (!file) return;
  const address = (image.src = URL.createObjectURL(file));
  await image.decode().catch(() => {});
  URL.revokeObjectURL(address);
}

export const thumbnail = (id, signal) => loadOnceInView(el("img", { alt: "" }), id, "thumbnail", signal);

/** The open plot's photo, in its frame. The project may have no copy of it. */
export function plotPicture(photo, corners, signal, { size = "screen", hasKeys } = {}) {
  const load = (wanted) => photo && loadPhoto(picture.photo, photo.id, wanted, signal);
  const picture = new PlotPicture({ onEnlarged: () => size === "zoom" || load("zoom"), hasKeys });
  if (photo) picture.show({ ...photo, corners });
  load(size);
  return picture;
}

/** Another visit's, to compare with. It is fetched once it is nearly in view. */
export function visitPicture({ photo, corners }, signal) {
  if (!photo?.id) return el("p", { class: "note" }, "The project has no copy of this photo.");
  const onEnlarged = () => loadPhoto(picture.photo, photo.id, "zoom", signal);
  const picture = new PlotPicture({ onEnlarged, hasKeys: false });
  picture.show({ ...photo, corners });
  loadOnceInView(picture.photo, photo.id, "screen", signal);
  return picture.element;
}

function loadOnceInView(image, id, size, signal) {
  const forget = () => observer.unobserve(image);
  onceInView.set(image, () => {
    forget();
    loadPhoto(image, id, size, signal);
  });
  observer.observe(image);
  signal.addEventListener("abort", forget);
  return image;
}
