// The API key, kept for this tab only.

import { $ } from "./dom.js";

const dialog = $("#key-dialog");
const form = $("form", dialog);
const forget = $("#forget-key");
let asking = null;

export const currentKey = () => sessionStorage.getItem("lagcast.key");

forget.hidden = !currentKey();
forget.onclick = () => {
  sessionStorage.removeItem("lagcast.key");
  location.reload();
};

/** Resolves once a key was entered. Requests that are refused together share one prompt. */
export function askForKey() {
  asking ??= new Promise((resolve) => {
    $(".error", dialog).hidden = !currentKey();
    form.reset();
    dialog.onclose = () => {
      const key = form.elements.key.value.trim();
      if (!key || !form.checkValidity()) return dialog.showModal();
      sessionStorage.setItem("lagcast.key", key);
      forget.hidden = false;
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}
