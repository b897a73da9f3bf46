// Sends each change to the server, one at a time, and never over a save that this tab has not seen.
import { byId } from "./page.js";
import { ask, isAsking } from "./question.js";
import { forget, keep, post, unsent } from "./unsent.js";

const RETRY_MS = 2000;
const path = location.pathname;
let saving = Promise.resolve();
let timer;

export const waiting = () => unsent(path);

export function say(text, kind = "") {
  byId("status").textContent = text;
  byId("status").className = kind;
}

export function saySaved(answer) {
  say(answer ? `Saved: ${answer}` : "Saved, but there is no answer yet.", answer ? "saved" : "");
}

// `form` has `current()`, which gives its state, `revision`, and `addNote(text)`.
export function changed(form, delayMs = 0) {
  keep(path, form.current());
  if (byId("status").className === "saved") say("");
  clearTimeout(timer);
  timer = setTimeout(() => save(form), delayMs);
}

export function save(form) {
  saving = saving.then(() => send(form));
  return saving;
}

async function send(form) {
  clearTimeout(timer);
  const sent = waiting();
  if (!sent) return;
  const reply = await post(path, sent);
  if (reply?.ok) return accept(form, sent, await reply.json());
  if (reply?.status === 409 && !isAsking()) return settle(form, await reply.json());
  if (reply?.status === 400) return say(`Not saved. ${await reply.text()}`, "failed");
  const cause = reply?.status === 409 ? "" : await reply?.text() ?? "The server does not answer.";
  say(`Not saved. ${cause} Keep this tab open: it tries again.`, "failed");
  timer = setTimeout(() => save(form), RETRY_MS);
}

function accept(form, sent, { revision }) {
  form.revision = revision;
  const hasChangedSince = JSON.stringify(waiting()) !== JSON.stringify(sent);
  if (hasChangedSince) return keep(path, form.current());
  forget(path);
  saySaved(sent.answer);
}

async function settle(form, newer) {
  say("Not saved. This chart was changed elsewhere.", "failed");
  const replaces = await ask({
    title: "This chart was saved elsewhere after you opened it here",
    detail: `The saved answer is: ${newer.answer || "none yet"}.` + (newer.notes && `\nIts note: ${newer.notes}`),
    keep: "Keep the saved answer",
    change: "Replace it with this tab's, and keep both notes",
  });
  if (!replaces) {
    forget(path);
    location.reload();
    return new Promise(() => {});  // Nothing more may be sent from this outdated page.
  }
  form.revision = newer.revision;
  form.addNote(newer.notes);
  keep(path, form.current());
  return send(form);
}
