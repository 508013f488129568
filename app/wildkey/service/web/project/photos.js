// The project's photos. They are behind the API key, which an `img` can't send, so each is fetched.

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

/** It is fetched once it is nearly in view. */
export function thumbnail(id, signal) {
  const image = el("img", { alt: "" });
  const forget = () => observer.unobserve(image);
  onceInView.set(image, () => {
    forget();
    loadPhoto(image, id, "thumbnail", signal);
  });
  observer.observe(image);
  signal.addEventListener("abort", forget);
  return image;
}
