// The keyboard. A letter acts only if it stands alone: letters typed in a row go to the search.
import { isAsking } from "./question.js";
import { move, search } from "./records.js";

const WORD_GAP_MS = 500;
// No word begins like this, so these need not wait to be told from one.
const ON_RECORDS = /^[jk][jkxde]*$/;
// The reviewer types on at once after these.
const OPENS_A_FIELD = /^[to]$/;
const FIELDS = "textarea, select, input:not([type=checkbox])";

let letters = "";
let waitingLetter = null;
let timer;

const isLeaving = () => document.querySelector("main").inert && !isAsking();

function controlOf(key) {
  return [...document.querySelectorAll("[data-key]")].find(control => control.dataset.key === key);
}

function actionOf(key, takeDate) {
  const record = document.activeElement.closest(".record");
  const onRecords = {
    j: () => move(1),
    k: () => move(-1),
    x: record && (() => record.querySelector("input").click()),
    e: record && (() => record.querySelector("button")?.click()),
    d: record && (() => takeDate(record.querySelector("time")?.textContent)),
  };
  const control = controlOf(key);
  if (!control) return Object.hasOwn(onRecords, key) ? onRecords[key] : null;
  return control.matches(FIELDS) ? () => control.focus() : () => control.click();
}

function endRun({ acts }) {
  const action = waitingLetter;
  clearTimeout(timer);
  document.querySelector(".about-to-act")?.classList.remove("about-to-act");
  letters = "";
  waitingLetter = null;
  if (acts) action?.();
}

function typeLetter(typed, action) {
  const run = letters + typed;
  const lower = run.toLowerCase();
  endRun({ acts: false });
  const actsAtOnce = ON_RECORDS.test(lower) || OPENS_A_FIELD.test(lower);
  if (!(action && (actsAtOnce || run.length === 1))) return search(run);
  letters = run;
  timer = setTimeout(() => endRun({ acts: true }), WORD_GAP_MS);
  if (actsAtOnce) return action();
  waitingLetter = action;
  controlOf(lower)?.classList.add("about-to-act");
}

export function listenToKeys({ next, takeDate }) {
  addEventListener("pointerdown", () => endRun({ acts: true }), true);
  addEventListener("keydown", event => {
    if (isLeaving() || event.isComposing || event.key === "Shift") return;
    const key = event.key.toLowerCase();
    const hasCommand = event.ctrlKey || event.metaKey || event.altKey;
    const isInField = event.target.matches(FIELDS);
    if (/^\p{L}$/u.test(key) && !hasCommand && !isInField) {
      event.preventDefault();
      if (isAsking()) return;
      if (!event.repeat || ON_RECORDS.test(key)) typeLetter(event.key, actionOf(key, takeDate));
      return;
    }
    // A backspace takes a waiting letter back. Any other key shows that it stood alone.
    const wasAsking = isAsking();
    endRun({ acts: key !== "backspace" && key !== "escape" });
    if (wasAsking !== isAsking()) return event.preventDefault();
    if (isAsking() || event.repeat) return;
    let action = null;
    if (key === "enter" && (hasCommand || !event.target.matches(`${FIELDS}, a, button, summary`))) {
      action = next;
    } else if (isInField && (key === "escape" || key === "enter" && event.target.matches("input"))) {
      action = () => event.target.blur();
    } else if (!isInField && !hasCommand) {
      action = actionOf(key, takeDate);
    }
    if (!action) return;
    event.preventDefault();
    action();
  });
  // After a click with the mouse, Enter means the next chart and not the same button again.
  addEventListener("click", event => {
    if (event.detail) event.target.closest("main button, summary")?.blur();
  }, true);
}
