// Building blocks. Text only ever becomes a text node or an attribute's value, never markup.

function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== null && value !== undefined && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

// All that defines a view is in the address, so that any view can be linked to.
const parameters = () => new URLSearchParams(location.hash.slice(1));

function withParameters(start, changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value === null || value === "") start.delete(name);
    else start.set(name, value);
  }
  return `#${start}`;
}

/** The address of this view with some parameters changed. */
const here = (changes) => withParameters(parameters(), changes);

/** The address of another view of the same two runs. */
function to(view, more = {}) {
  const now = parameters();
  return withParameters(new URLSearchParams(), { view, run: now.get("run"), base: now.get("base"), ...more });
}

const link = (href, ...children) => el("a", { href }, children);
const grouped = (number) => number.toLocaleString("en-US").replace("-", "−");
const signed = (number) => (number > 0 ? "+" : "") + grouped(number);
const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
const metricName = (metric) => data.metrics[metric].replace("_", " ").replace(/^./, (first) => first.toUpperCase());
const muted = (...children) => el("span", { class: "muted" }, children);
const tag = (text, kind = "") => text && el("span", { class: `tag ${kind}` }, text);
const figure = (number) => (number ? grouped(number) : muted("·"));
const hint = (...children) => el("p", { class: "hint" }, children);
const section = (title, ...children) => el("section", null, el("h2", null, title), children);
const packageLink = (name) => link(to("packages", { package: name }), name);
const functionLink = ({ package: owner, module, stage, symbol, name }) =>
  el("a", { class: "code", href: to("functions", { package: owner, module, stage, symbol }) }, name);

function runName(run) {
  // The day, or as much more as tells it from its neighbours.
  const isDistinct = (start) => ![runs[run.index - 1], runs[run.index + 1]].some((other) => other?.date.startsWith(start));
  const starts = [10, 16].map((length) => run.date.slice(0, length));
  const when = starts.find(isDistinct)?.replace("T", " ") ?? `${starts[0]} #${run.id}`;
  return [when, run.label, run.commit.slice(0, 8)].filter(Boolean).join(" · ");
}

/** A change is coloured as a gain or a loss only if it is of like with like. */
function delta(change, isJudged) {
  if (!change) return muted("·");
  return el("span", { class: `delta ${isJudged ? (change > 0 ? "up" : "down") : ""}` }, signed(change));
}

function picker(id, label, options, chosen, addressOf) {
  const items = options.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  const change = (event) => { location.hash = addressOf(event.target.value); };
  return el("label", { class: "picker" }, muted(label), el("select", { id, change }, items));
}

function tabs(label, items) {
  const links = items.map(({ id, href, text, isCurrent }) =>
    el("a", { id, href, "aria-current": isCurrent && "page" }, text));
  return el("nav", { "aria-label": label }, links);
}

const ROWS_AT_FIRST = 25;

/**
 * A table that sorts and searches, and keeps both in the address under `id`. A column has a
 * `title`, a `value(row)` to sort and search by, and may have `show(row)`, `isNumber` and `key`.
 */
function table(id, columns, rows, { empty = "Nothing to show.", alsoSearch = () => "", shown = ROWS_AT_FIRST } = {}) {
  if (!rows.length) return hint(empty);
  const [body, head, footer] = [el("tbody"), el("tr"), el("p", { class: "hint", "aria-live": "polite" })];
  const [sortKey, searchKey] = [`${id}.sort`, `${id}.q`];
  const keyOf = (column) => column.key ?? column.title;
  const classOf = (column) => column.class ?? (column.isNumber ? "number" : null);
  const update = (changes) => {
    history.replaceState(null, "", here(changes));
    fill();
  };
  const sortedBy = () => columns.find((column) => keyOf(column) === parameters().get(sortKey)?.slice(1));
  const isDescending = () => parameters().get(sortKey)?.startsWith("-");

  for (const column of columns) {
    const click = () => {
      const descends = sortedBy() === column ? !isDescending() : column.isNumber;
      update({ [sortKey]: (descends ? "-" : "_") + keyOf(column) });
    };
    head.append(el("th", { scope: "col", class: classOf(column) }, el("button", { click }, column.title)));
  }

  function matchingRows() {
    const words = (parameters().get(searchKey) ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    const textOf = (row) =>
      [...columns.filter((column) => !column.isNumber).map((column) => column.value(row)), alsoSearch(row)].join("\n");
    const matching = rows.filter((row) => {
      const text = words.length ? textOf(row).toLowerCase() : "";
      return words.every((word) => text.includes(word));
    });
    const [column, sign] = [sortedBy(), isDescending() ? -1 : 1];
    const compare = column?.isNumber ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    return column ? matching.sort((a, b) => sign * compare(column.value(a), column.value(b))) : matching;
  }

  function fill() {
    const matching = matchingRows();
    const cell = (row, column) => el("td", { class: classOf(column) },
      column.show ? column.show(row) : column.isNumber ? figure(column.value(row)) : column.value(row));
    body.replaceChildren(...matching.slice(0, shown).map((row) => el("tr", null, columns.map((c) => cell(row, c)))));
    columns.forEach((column, at) => head.children[at].setAttribute("aria-sort",
      column !== sortedBy() ? "none" : isDescending() ? "descending" : "ascending"));
    const click = () => {
      shown *= 4;
      fill();
      footer.querySelector("button")?.focus({ preventScroll: true });
    };
    const more = [`${grouped(shown)} of ${grouped(matching.length)} rows. `, el("button", { click }, "Show more")];
    footer.replaceChildren(...(matching.length > shown ? more : matching.length ? [] : ["No row matches."]));
  }

  const search = (rows.length > 1 || parameters().has(searchKey)) && el("input", {
    type: "search", placeholder: "Search", "aria-label": `Search ${id}`, value: parameters().get(searchKey),
    input: (event) => update({ [searchKey]: event.target.value }),
  });
  fill();
  const scroller = el("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": id },
    el("table", null, el("thead", null, head), body));
  return el("div", { id, class: "table" }, search, scroller, footer);
}

const SIL_TOKEN = new RegExp([
  String.raw`(?<string>"(?:[^"\\]|\\.)*")`,
  String.raw`(?<comment>//.*)`,
  String.raw`(?<value>%\w+|\bbb\d+)`,
  String.raw`(?<opcode>(?<=^\s*|^\s*[%(][%\w, )]* = )[a-z_0-9]+)`,
  String.raw`(?<symbol>@\$\w+)`,
  String.raw`(?<attribute>@\w+|\[[a-z_]+\])`,
].join("|"), "g");

function highlighted(line) {
  const parts = [];
  let done = 0;
  for (const match of line.matchAll(SIL_TOKEN)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    parts.push(line.slice(done, match.index), el("span", { class: `sil-${kind}` }, match[0]));
    done = match.index + match[0].length;
  }
  return [...parts, line.slice(done)];
}

function silExcerpt({ name, file, line, excerpt }) {
  const row = (number, ...text) =>
    el(number === line ? "mark" : "span", { class: "line" }, el("span", { class: "gutter" }, number), text);
  const rows = excerpt.map(([number, text], at) =>
    [at > 0 && excerpt[at - 1][0] < number - 1 && row("⋮"), row(number, highlighted(text))]);
  return el("figure", null,
    el("figcaption", null, el("span", { class: "code" }, name), " ", muted(`${file}:${line}`)),
    el("pre", { tabindex: 0 }, el("code", null, rows)));
}
