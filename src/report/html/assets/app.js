// Turns the address into a view.

const VIEWS = new Map([
  ["changes", { text: runs.length > 1 ? "Changes" : "Overview", draw: changesView }],
  ...(runs.length > 1 ? [["trends", { text: "Trends", draw: trendsView }]] : []),
  ["packages", { text: "Packages", draw: packagesView }],
  ["passes", { text: "Passes", draw: passesView }],
  ["functions", { text: "Functions", draw: functionsView }],
]);

/** An address may be older than the page, and name a run or package that it no longer has. */
function currentState() {
  const query = parameters();
  const runNamed = (key) => runs.find(({ id }) => String(id) === query.get(key));
  const run = runNamed("run") ?? latest;
  const owner = packageNames.includes(query.get("package")) ? query.get("package") : null;
  const lost = Object.entries({ run: runNamed("run"), base: runNamed("base"), package: owner })
    .filter(([key, found]) => query.has(key) && !found).map(([key]) => `${key} ${query.get(key)}`);
  const view = VIEWS.has(query.get("view")) ? query.get("view") : "changes";
  return { query, view, run, base: runNamed("base") ?? runs[run.index - 1], owner, lost };
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let isDark = prefersDark.matches;

function setTheme(dark) {
  isDark = dark;
  draw();
}

function header({ view, base, run }) {
  const options = runs.toReversed().map((one) => [String(one.id), runName(one)]);
  const views = [...VIEWS].map(([name, { text }]) => ({ id: `tab-${name}`, href: to(name), text, isCurrent: name === view }));
  return [
    el("a", { class: "brand", href: "#" }, "silmill"),
    tabs("Views", views),
    runs.length > 1 && el("div", { class: "pickers" },
      picker("run", "Run", options, String(run.id), (id) => here({ run: id })),
      picker("base", "against", [["", "the run before"], ...options], parameters().has("base") ? String(base?.id) : "",
        (id) => here({ base: id }))),
    el("button", { id: "theme", click: () => setTheme(!isDark) }, isDark ? "Light" : "Dark"),
  ].filter(Boolean);
}

let lastPlace;

function draw() {
  const [state, focused] = [currentState(), document.activeElement?.id];
  const main = document.querySelector("main");
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  destroyCharts();
  document.querySelector("header").replaceChildren(...header(state));
  const lost = state.lost.length > 0 && el("p", { class: "notice" }, `This page does not have ${state.lost.join(" or ")}.`);
  main.replaceChildren(el("div", null, lost, VIEWS.get(state.view).draw(state)));
  document.title = `${main.querySelector("h1").textContent} · silmill`;

  const place = JSON.stringify([state.view, state.owner, state.query.get("symbol"), state.query.get("pass")]);
  if (lastPlace && place !== lastPlace) scrollTo(0, 0);
  if (lastPlace) ((focused && document.getElementById(focused)) || main).focus({ preventScroll: true });
  lastPlace = place;
}

addEventListener("hashchange", draw);
prefersDark.addEventListener("change", (event) => setTheme(event.matches));
addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, select")) return;
  event.preventDefault();
  search.focus();
});
draw();
