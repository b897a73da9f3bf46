// Takes a chart's answer by mouse or keyboard, and times it.
import { listenToKeys } from "./keys.js";
import { button, byId, element } from "./page.js";
import { ask } from "./question.js";
import { citation, drawRecords, evidence } from "./records.js";
import { changed, save, say, saySaved, waiting } from "./saving.js";

const LONGEST_PAUSE_S = 300;
const SLACK_S = 2;
const TYPING_MS = 700;
const FROZEN_MS = 10000;

const setup = JSON.parse(byId("setup").textContent);
const fields = byId("form").elements;
const start = waiting() ?? setup.given;
const remembered = name => localStorage.getItem(`${setup.memory} ${name}`);
const remember = (name, value) => localStorage.setItem(`${setup.memory} ${name}`, value);
const choices = name => [...document.querySelectorAll(`#form button[name=${name}]`)];
const chosen = name => choices(name).find(each => each.ariaPressed === "true")?.value ?? "";

const lacksOnset = () => setup.needsOnset && chosen("answer") === "yes" && !fields.onset.value.trim();
let seconds = start.seconds ?? 0;
let savedSeconds = seconds;
let lastActive = performance.now();
// An onset counts once its field is left, so that half a date never holds a note back.
let onset = start.onset ?? "";

const form = {
  revision: start.revision,
  current() {
    savedSeconds = seconds;
    return {
      answer: chosen("answer"),
      certainty: chosen("certainty"),
      seen: chosen("seen"),
      onset,
      notes: fields.notes.value.trim(),
      evidence: [...evidence],
      seconds: Math.round(seconds * 10) / 10,
      revision: form.revision,
    };
  },
  addNote(other) {
    const own = fields.notes.value.trim();
    if (other.includes(own)) fields.notes.value = other;
    else if (!own.includes(other)) fields.notes.value = `${other}\n${own}`;
  },
};

function clock() {
  const now = performance.now();
  seconds += Math.min((now - lastActive) / 1000, LONGEST_PAUSE_S);
  lastActive = now;
}

function press(name, value) {
  for (const each of choices(name)) each.ariaPressed = String(each.value === value);
}

async function choose({ name, value }) {
  const before = chosen(name);
  if (value === before) return;
  if (name === "answer" && before) {
    const agrees = await ask({
      title: `Change your answer from ${before} to ${value}?`,
      keep: `Keep ${before}`,
      change: `Change to ${value}`,
    });
    if (!agrees) return;
    byId("replaced").querySelector("strong").textContent = before;
    byId("replaced").hidden = false;
  }
  if (name === "seen") remember("seen", value);
  press(name, value);
  changed(form);
}

function tick(id, isTicked) {
  if (isTicked) evidence.add(id);
  else evidence.delete(id);
  showEvidence();
  changed(form);
}

function showEvidence() {
  for (const box of document.querySelectorAll(".record input")) box.checked = evidence.has(box.value);
  const items = [...evidence].map(id => {
    const untick = button("link", "Untick", () => tick(id, false));
    return element("li", "", element("span", "", citation(id)), untick);
  });
  byId("ticked").replaceChildren(...items);
}

function takeOnset(text) {
  if (text === undefined) return;
  fields.onset.value = text;
  onset = text.trim().toLowerCase();
  changed(form);
}

// Saves first, and stays if that fails.
async function leave(event, go) {
  event.preventDefault();
  document.activeElement.blur();
  // The time between a first answer and leaving counts too.
  if (chosen("answer") && !setup.given.answer && seconds - savedSeconds > SLACK_S) changed(form);
  // A key that is meant for the next chart must not change this one.
  document.querySelector("main").inert = true;
  await save(form);
  const stays = Boolean(waiting());
  setTimeout(() => { document.querySelector("main").inert = false; }, stays ? 0 : FROZEN_MS);
  if (!stays) go();
}

function listen() {
  for (const name of ["keydown", "pointerdown", "pointermove", "scroll"]) addEventListener(name, clock, true);
  for (const each of document.querySelectorAll("#form .choice")) each.onclick = () => choose(each);
  byId("form").onsubmit = event => event.preventDefault();
  fields.notes.oninput = () => changed(form, TYPING_MS);
  fields.onset.onchange = () => takeOnset(fields.onset.value);
  for (const each of document.querySelectorAll("[data-onset]")) each.onclick = () => takeOnset(each.dataset.onset);
  addEventListener("change", ({ target }) => {
    if (target.closest(".record")) tick(target.value, target.checked);
  });
  addEventListener("click", event => {
    const link = event.target.closest("a");
    if (link?.id === "next" && !chosen("answer")) {
      event.preventDefault();
      say("Give an answer first: Y, N, U or A.", "failed");
    } else if (link?.id === "next" && lacksOnset()) {
      event.preventDefault();
      fields.onset.focus();
      say("Not saved. A yes needs its onset: a date, earlier or unknown.", "failed");
    } else if (link) {
      leave(event, () => location.assign(link.href));
    }
  });
  byId("sign-out")?.addEventListener("submit", event => leave(event, () => event.target.submit()));
  addEventListener("pageshow", event => event.persisted && location.reload());
  addEventListener("beforeunload", event => {
    if (!waiting()) return;
    save(form);
    event.preventDefault();
  });
  listenToKeys({ next: () => byId("next").click(), takeDate: takeOnset });
}

function fillIn() {
  press("answer", start.answer);
  press("certainty", start.certainty);
  // Nobody is said to have seen the full chart unless they have said so.
  press("seen", start.seen || remembered("seen") || "profile");
  fields.onset.value = onset;
  fields.notes.value = start.notes ?? "";
  for (const id of start.evidence ?? []) evidence.add(id);
  for (const text of document.querySelectorAll("[data-remember]")) {
    text.open = remembered(text.dataset.remember) !== "false";
    text.ontoggle = () => remember(text.dataset.remember, text.open);
  }
  drawRecords();
  showEvidence();
  if (start.answer && !waiting()) saySaved(start.answer);
}

fillIn();
listen();
save(form);
