// Saying whether a change is saved. "Saved" appears only after the service has answered, and with nothing left to send.

import { byId, el, fill } from "../shared/dom.js";
import { button, decision } from "./controls.js";
import { announce, post } from "./state.js";

let pending = 0;
let hasFailed = false; // since `pending` was last 0

addEventListener("beforeunload", (event) => pending && event.preventDefault());

/** For when it would be taken to speak of something else, such as text that is still being typed. */
export const dropSavedNote = () => byId("saving").querySelector(".saved")?.remove();

export const dropNote = () => fill(byId("saving"));

addEventListener("hashchange", dropSavedNote);

function show(kind, text, ...buttons) {
  const dismiss = kind !== "working" && button("×", dropNote, { "aria-label": "Dismiss" });
  const actions = el("span", { class: "buttons" }, buttons, dismiss);
  fill(byId("saving"), el("p", { class: `note toolbar ${kind}` }, el("span", {}, text), actions));
}

export const showRefusal = (cause) => show("danger", [el("strong", {}, "Not saved. "), cause]);

/** The reply of `send`, or null if it failed. `words` say what a reply did. `onUndone` follows the Undo button. */
export async function saving(send, words, onUndone) {
  if (!pending) hasFailed = false;
  pending += 1;
  if (!hasFailed) show("working", "Saving…");
  try {
    const reply = await send();
    const undo =
      reply.change &&
      decision("Undo", () => takeBack(reply.change).then((done) => done && onUndone?.()), { shortcut: "U" });
    if (pending === 1 && !hasFailed) show("saved", [el("strong", {}, "Saved. "), words(reply)], undo);
    return reply;
  } catch (error) {
    if (!hasFailed) showRefusal(error.message);
    hasFailed = true;
    return null;
  } finally {
    pending -= 1;
  }
}

/** With a record's `uid`, only what the change decided about that record. */
export async function takeBack(change, uid) {
  const reply = await saving(
    () => post(`changes/${change}/undo`, {}, { record: uid }),
    () => "The decision is taken back.",
  );
  if (reply) announce("undone");
  return reply;
}
