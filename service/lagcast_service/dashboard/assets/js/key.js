// The API key, kept for this tab only.

const dialog = document.querySelector("#key-dialog");
const form = dialog.querySelector("form");
let asking = null;

export const currentKey = () => sessionStorage.getItem("lagcast.key");

export function forgetKey() {
  sessionStorage.removeItem("lagcast.key");
  location.reload();
}

/** Resolves once a key was entered. Requests that are refused together share one prompt. */
export function askForKey() {
  asking ??= new Promise((resolve) => {
    dialog.querySelector(".error").hidden = !currentKey();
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
