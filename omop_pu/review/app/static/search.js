// Finds the study's terms and the searched words in a text, and cuts a note down to their passages.
const AROUND = 110;
const PASSAGES = 4;
const EDGE = "[\\p{L}\\p{N}]";

// A hyphen, a space and a line break are alike.
function phrase(text) {
  const words = text.split(/[\s\p{Pd}]+/u).filter(Boolean);
  return words.map(word => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")).join("[\\s\\p{Pd}]+");
}

export const anyOf = patterns => new RegExp(patterns.join("|") || "(?!)", "giu");

// Terms match as whole words.
export function termPatterns(terms) {
  const longestFirst = [...terms].sort((a, b) => b.length - a.length);
  return longestFirst.map(term => `(?<!${EDGE})${phrase(term)}(?!${EDGE})`);
}

// Each word of a search counts by itself, unless it stands in quotation marks with others.
export function searchPatterns(query) {
  const parts = query.match(/["“”][^"“”]*["“”]?|[^\s"“”]+/g) ?? [];
  return parts.map(part => phrase(part.replace(/["“”]/g, ""))).filter(Boolean);
}

// The stretches around each match. They end at spaces, so no word is cut.
function passages(text, marks) {
  const found = [];
  for (const match of text.matchAll(marks)) {
    const from = match.index > AROUND ? text.lastIndexOf(" ", match.index - AROUND) + 1 : 0;
    const to = text.indexOf(" ", match.index + match[0].length + AROUND) + 1 || text.length;
    const last = found.at(-1);
    if (last && from <= last.to) last.to = to;
    else found.push({ from, to });
  }
  return found;
}

// Shows every passage with a searched word, and the first few and the last with a term.
export function excerpt(text, terms, searched) {
  const every = passages(text, anyOf([...terms, ...searched]));
  const isSearched = ({ from, to }) => text.slice(from, to).search(anyOf(searched)) >= 0;
  const isAtAnEnd = place => place < PASSAGES - 1 || place === every.length - 1;
  const shown = every.filter((passage, place) => isAtAnEnd(place) || isSearched(passage));
  const hidden = every.length - shown.length;
  if (!shown.length) shown.push({ from: 0, to: text.indexOf(" ", 2 * AROUND) + 1 || text.length });
  const body = shown.map(({ from, to }) => text.slice(from, to)).join("… ");
  const opening = shown[0].from > 0 ? "… " : "";
  const closing = shown.at(-1).to < text.length ? "…" : "";
  return { text: opening + body + closing, hidden };
}
