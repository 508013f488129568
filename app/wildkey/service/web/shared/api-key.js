// Asking for the API key, and keeping it for as long as the tab lives.

import { byId } from "./dom.js";
import { keep, kept } from "./tab-memory.js";

let asking = null;

export const currentKey = () => kept("api-key");

/** The person closed the dialog without giving a key. */
export class KeyWithheld extends Error {}

/** Sends "given" whenever a key is entered, so that work which lacked one can go on. */
export const keyEvents = new EventTarget();

/** Requests that are refused together share one dialog. */
export function askForKey() {
  asking ??= ask().finally(() => (asking = null));
  return asking;
}

async function ask() {
  const dialog = byId("key-dialog");
  byId("key-refused").hidden = !currentKey();
  byId("key").value = dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (dialog.returnValue !== "use") throw new KeyWithheld("This service needs its API key.");
  keep("api-key", byId("key").value.trim());
  keyEvents.dispatchEvent(new Event("given"));
}
