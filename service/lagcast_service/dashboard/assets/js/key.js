// The API key, kept for this tab only.

import { $ } from "./dom.js";

const dialog = $("#key-dialog");
const form = $("form", dialog);
let asking = null;

export const currentKey = () => sessionStorage.getItem("lagcast.key");

/** Resolves once a key was entered. Requests that are refused together share one prompt. */
export function askForKey() {
  asking ??= new Promise((resolve) => {
    $(".error", dialog).hidden = !currentKey();
    form.reset();
    dialog.onclose = () => {
      const key = form.elements.key.value.trim();
      if (!key || !form.checkValidity()) return dialog.showModal();
      sessionStorage.setItem("lagcast.key", key);
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}
