// Keeps what the server lacks in this tab's storage, and sends it from whichever page opens next.
import { byId, element } from "./page.js";

const PREFIX = "unsent ";
const PATIENCE_MS = 10000;
// A browser finishes a request of up to 64 KiB even if its tab is closed.
const LONGEST_AFTER_CLOSING = 30000;

export const unsent = path => JSON.parse(sessionStorage.getItem(PREFIX + path));
export const keep = (path, answer) => sessionStorage.setItem(PREFIX + path, JSON.stringify(answer));
export const forget = path => sessionStorage.removeItem(PREFIX + path);

// Gives the server's reply, or null if there is none.
export function post(path, answer) {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const body = new Blob([JSON.stringify(answer)]);
  const keepalive = body.size < LONGEST_AFTER_CLOSING;
  return fetch(path, { method: "POST", body, signal, keepalive }).catch(() => null);
}

async function sendLeftovers() {
  const keys = Object.keys(sessionStorage).filter(key => key.startsWith(PREFIX));
  // An open chart sends its own.
  const paths = keys.map(key => key.slice(PREFIX.length)).filter(path => path !== location.pathname);
  for (const path of paths) {
    const reply = await post(path, unsent(path));
    const link = element("a", "", "Open that chart.");
    link.href = path;
    if (reply?.ok) {
      forget(path);
      byId("unsent").append(element("p", "banner saved", "A change that waited in this tab is saved now. ", link));
    } else if (reply?.status === 403) {
      byId("unsent").append(element("p", "banner", "This tab holds a change that another reviewer has not saved. It is sent when they sign in here."));
    } else {
      byId("unsent").append(element("p", "banner failed", "A change to another chart is not saved. ", link));
    }
  }
}

sendLeftovers();
