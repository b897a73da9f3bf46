// Asks before anything is overwritten. No letter agrees, since a slow typist's word could.
import { byId } from "./page.js";

const dialog = byId("question");

export const isAsking = () => dialog.open;

// Resolves to true if the reviewer chooses the change.
export function ask({ title, detail = "", keep, change }) {
  dialog.querySelector("h2").textContent = title;
  dialog.querySelector("p").textContent = detail;
  dialog.querySelector("[value=keep] span").textContent = keep;
  dialog.querySelector("[value=change] span").textContent = change;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise(resolve => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "change"), { once: true });
  });
}
