// Search the sections that _ext/search.py lists. The one that teaches a term comes first.
const WEIGHTS = { chapter: 1, term: 0.5, page: 0.4, aside: 0.2, api: 0.2 };
const MOST = 40; // results
const ENOUGH = 90; // characters of an excerpt

// Lower case without accents. Each letter keeps its place, so a match can be cut from the original.
const fold = (text) =>
  text.replace(/[^\0-\x7f]/g, (letter) => letter.normalize("NFD")[0]).toLowerCase();

// Match from the start of a word, whatever its hyphens, spaces, plural or British spelling.
function pattern(query) {
  const letters = fold(query).replace(/[^\p{L}\p{N}&]/gu, "").replace(/(?<=.{3}[^s])s$/, "");
  const parts = letters.match(/ou?r|./gu) ?? [];
  const spelt = parts.map((part) => (part.length > 1 && part[0] === "o" ? "o[- ]?u?r" : /[sz]/.test(part) ? "[sz]" : part));
  return parts.length ? new RegExp(`(?<![\\p{L}\\p{N}])${spelt.join("[-–_ .'’@]?")}`, "gu") : null;
}

const count = (wanted, text) => fold(text).match(wanted)?.length ?? 0;
const isAll = (wanted, text) => /^(s|es)?( \(.*\))?$/.test(fold(text).replace(wanted, "")) && count(wanted, text) > 0;

function score(wanted, { kind, heading, text, terms }) {
  const name = kind === "api" ? heading.split(".").at(-1) : heading;
  if (terms.some((term) => isAll(wanted, term))) return 1000;
  if (kind === "term" && isAll(wanted, heading)) return 110;
  if (kind === "api" && isAll(wanted, heading.replace(/^[a-z_.]+\./, ""))) return 100;
  const taught = terms.some((term) => count(wanted, term)), named = count(wanted, name) > 0;
  return WEIGHTS[kind] * (200 * taught + 60 * named + 5 * Math.min(count(wanted, text), 8));
}

// Sections with the whole phrase, and after them those with each of its words.
function search(query) {
  const phrase = pattern(query), words = query.split(/\s+/).map(pattern).filter(Boolean);
  if (!phrase) return [];
  const results = SECTIONS.map((section) => {
    const whole = score(phrase, section), each = words.map((word) => score(word, section));
    return { section, wanted: whole ? phrase : words[0], rank: whole + Math.min(...each) / 1000 };
  });
  return results.filter(({ rank }) => rank > 0).sort((a, b) => b.rank - a.rank);
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children); // strings stay text
  return made;
}

// A few sentences, from the first with a match, or from the start of a definition.
function excerpt(wanted, { kind, text }) {
  const sentences = text.split(/\n|(?<=[.?!])(?<!\bal\.) (?=[A-Z"(])/);
  const first = ["term", "api"].includes(kind) ? 0 : sentences.findIndex((one) => count(wanted, one));
  const quote = sentences.slice(Math.max(first, 0)).reduce((all, one) => (all.length < ENOUGH ? `${all} ${one}` : all), "").trim();
  const [found] = fold(quote).matchAll(new RegExp(`${wanted.source}\\p{L}*`, "gu"));
  if (!found) return element("p", quote);
  const [from, to] = [found.index, found.index + found[0].length];
  return element("p", quote.slice(0, from), element("mark", quote.slice(from, to)), quote.slice(to));
}

function result({ section, wanted }) {
  const { url, page, heading } = section, link = element("a", heading), quoted = excerpt(wanted, section);
  link.href = url;
  // Sphinx highlights these words on the page that opens next.
  link.onclick = () => localStorage.setItem("sphinx_highlight_terms", quoted.querySelector("mark")?.textContent ?? "");
  return element("li", link, element("small", heading === page ? "" : page), quoted);
}

const query = new URLSearchParams(location.search).get("q")?.trim();
if (query) {
  const found = search(query.slice(0, 100));
  const summary = found.length > MOST ? `The best ${MOST} of ${found.length} results` : `${found.length || "No"} result${found.length === 1 ? "" : "s"}`;
  for (const input of document.querySelectorAll("input[name=q]")) input.value = query;
  document.getElementById("search-results").append(
    element("p", `${summary} for “${query}”.`),
    element("ol", ...found.slice(0, MOST).map(result)),
  );
}
