// The views other than the comparison. Each takes what `currentState` gives.

const gainColumns = (stage, gainsOf) =>
  metricsOf(stage).map((metric) => ({ title: metricName(metric), isNumber: true, value: (row) => gainsOf(row)[metric] }));
const stagesIn = (run) => stages.filter((stage) => packagesOf(null, stage).some((entry) => entry.at[run.index]));

function packagePicker(owner) {
  const options = [["", "All"], ...packageNames.map((name) => [name, name])];
  return picker("package", "Package", options, owner ?? "", (name) => here({ package: name }));
}

const heading = (title, ...controls) => el("div", { class: "heading" }, el("h1", null, title), controls);

function trendsView({ owner }) {
  const marks = marksOf(owner);
  const series = stages.filter((stage) => packagesOf(owner, stage).length).flatMap((stage) => metricsOf(stage).map((metric) => {
    const entries = packagesOf(owner, stage);
    return { title: `${metricName(metric)} (${stage})`, values: runs.map((run) => total(entries, metric, run)), marks };
  }));
  if (owner === null) {
    const threads = (before, after) => (before.threads === after.threads ? [] : ["threads"]);
    series.push({ title: "Throughput (MB/s)", values: runs.map((run) => run.throughput), marks: marksOf(null, threads) });
  }
  const kinds = unique(series.flatMap((one) => [...one.marks.values()].flat())).sort();
  const changesIn = (run) => (marks.has(run.index) ? describeDifferences(runs[run.index - 1], run, owner) : []);
  return [
    heading("Trends", packagePicker(owner)),
    hint(kinds.length > 0 && [kinds.map((kind) => [tag(kind, kind), " "]), "changed at the marks, so a step there need not be a regression. "],
      "Click a run to see what changed in it."),
    el("div", { class: "cards large" }, series.map((one) => trendChart(one.title, one.values, one.marks, owner))),
    section("Runs", table("runs", [
      { title: "Run", value: runName, show: (run) => link(to("changes", { run: run.id, base: null }), runName(run)) },
      ...series.map(({ title, values }) => ({ title, isNumber: true, value: (run) => values[run.index] ?? 0 })),
      { title: "Changed", value: (run) => (marks.get(run.index) ?? []).join(" "),
        show: (run) => changesIn(run).map(({ what, detail }) => el("div", { class: "detail" }, tag(what, what), " ", detail)) },
    ], runs.toReversed())),
  ];
}

function packagesView(state) {
  return state.owner === null ? [el("h1", null, "Packages"), packageMatrices(state.run)] : packageView(state);
}

const notDetailed = (run) => !isDetailed(run) &&
  hint(`Passes by package are on this page for the last ${counted(data.detailedRuns, "run")}. The history file has them all.`);

/** For each stage, a row for each package and a column for each pass. */
function packageMatrices(run) {
  const passColumn = (pass) => {
    const counts = (row) => passOfPackage(row.name, pass)?.at[run.index];
    const show = (row) => {
      const { applied, candidates } = counts(row) ?? {};
      if (!candidates) return muted("·");
      const href = to("passes", { package: row.name, stage: pass.stage, pass: pass.name });
      return el("a", { class: "heat", href, style: `--share: ${percent(applied, candidates)}` },
        grouped(applied), muted(` / ${grouped(candidates)}`));
    };
    return { title: pass.name, isNumber: true, value: (row) => counts(row)?.applied ?? 0, show };
  };
  const matrix = (stage) => table(`packages-${stage}`, [
    { title: "Package", value: (row) => row.name, show: (row) => packageLink(row.name) },
    { title: "Functions", isNumber: true, value: (row) => row.at[run.index].functions },
    ...gainColumns(stage, (row) => row.at[run.index].gains),
    ...(isDetailed(run) ? passesIn(run, stage).map(passColumn) : []),
  ], packagesOf(null, stage).filter((entry) => entry.at[run.index]));
  const richestFirst = stagesIn(run).sort((a, b) => passesIn(run, b).length - passesIn(run, a).length);
  return [
    notDetailed(run) || hint("Under each pass: rewrites applied / candidates."),
    richestFirst.map((stage) => el("section", null, el("h2", null, "Stage ", tag(stage)), matrix(stage))),
  ];
}

function packageView({ base, run, owner }) {
  return [
    heading(owner, el("p", null, link(to("passes", { package: owner }), "Its passes"),
      runs.length > 1 && [muted(" · "), link(to("trends", { package: owner }), "Its trends")])),
    base && notices(base, run, owner),
    packagesOf(owner).some((entry) => entry.at[run.index]) ? cards({ base, run }, owner) : hint("It is not in this run."),
    base && section("Functions that changed", functionChanges(base, run, owner)),
    section("Functions", functionTable(run, owner)),
  ];
}

function passesView({ run, owner, query }) {
  const only = query.get("pass");
  const shown = stages.flatMap((stage) => passesIn(run, stage))
    .filter((pass) => !only || (pass.name === only && pass.stage === query.get("stage")));
  const countsOf = (pass) => (owner === null ? pass : passOfPackage(owner, pass))?.at[run.index];
  return [
    heading(only ?? "Passes", packagePicker(owner)),
    owner !== null && notDetailed(run),
    shown.length ? shown.filter(countsOf).map((pass) => passCard(pass, countsOf(pass), owner)) : hint("No such pass ran."),
  ];
}

const OUTCOME_KINDS = {
  applied: "Applied", limited: "Stopped by --limit", declined: "Declined", missing: "Missing information",
};

function passCard(pass, { outcomes, candidates }, owner) {
  const kindOf = (outcome) => outcome === "applied" || outcome === "limited" ? outcome
    : missingInformation.has(`${pass.name}/${outcome}`) ? "missing" : "declined";
  const groups = Object.keys(OUTCOME_KINDS).map((kind) => {
    const members = [...outcomes].filter(([outcome, count]) => count && kindOf(outcome) === kind).sort((a, b) => b[1] - a[1]);
    return { kind, members, count: sum(members.map(([, count]) => count)) };
  }).filter(({ count }) => count);
  const bar = groups.map(({ kind, members }) => members.map(([outcome, count]) =>
    el("span", { class: kind, style: `flex: ${count}`, title: `${outcome}: ${grouped(count)}` })));
  const key = groups.map(({ kind, count }) => el("span", null, el("i", { class: kind }), `${OUTCOME_KINDS[kind]} `,
    el("strong", null, grouped(count)), muted(` ${percent(count, candidates)}`)));
  const reasons = groups.filter(({ kind }) => kind === "declined" || kind === "missing").map(({ kind, members }) => [
    el("h4", null, kind === "missing" ? "Declined for what the dump does not reveal" : "Declined"),
    members.map(([reason, count]) => reasonRow(pass, reason, kind, count, candidates, owner)),
  ]);
  return el("section", { class: "card pass" },
    el("h2", null, pass.name, " ", tag(pass.stage), " ", el("small", { class: "muted" }, counted(candidates, "candidate"))),
    hint(withCode(help.get(pass.name))),
    candidates > 0 && [el("div", { class: "bar", "aria-hidden": "true" }, bar), el("p", { class: "key" }, key), reasons]);
}

/** Help texts put code between backquotes. */
const withCode = (text = "") => text.split("`").map((part, at) => (at % 2 ? el("code", null, part) : part));

function reasonRow(pass, reason, kind, count, candidates, owner) {
  const key = `${pass.name}/${reason}`;
  const examples = owner !== null ? [] : data.examples.filter((example) =>
    example.stage === pass.stage && example.pass === pass.name && example.reason === reason);
  return el("div", { class: "reason" },
    link(to("functions", { package: owner, "functions.q": `${pass.stage} ${key}` }), reason),
    el("span", { class: "number" }, grouped(count)),
    el("span", { class: "track" }, el("span", { class: kind, style: `width: ${percent(count, candidates)}` })),
    el("span", { class: "muted help" }, withCode(help.get(key))),
    examples.length > 0 && el("details", null, el("summary", null, counted(examples.length, "example")), examples.map(silExcerpt)));
}

const outcomeTexts = ({ status, outcomes }) =>
  [...(status === "ok" ? [] : [status]), ...[...outcomes].map(([key, count]) => `${key} ${grouped(count)}`)];

function functionTable(run, owner) {
  const rows = functions.filter((entry) => owner === null || entry.package === owner).flatMap((entry) => {
    const state = stateIn(entry, run);
    if (!state || state.status === "gone" || (state.status === "ok" && !state.outcomes.size)) return [];
    return [{ ...entry, state, candidates: sum([...state.outcomes.values()]), outcomes: outcomeTexts(state) }];
  });
  const candidates = sum(stages.flatMap((stage) => passesIn(run, stage)).map((pass) =>
    (owner === null ? pass : passOfPackage(owner, pass))?.at[run.index]?.candidates ?? 0));
  const listed = sum(rows.map((row) => row.candidates));
  return [
    table("functions", [
      { title: "Function", class: "wide", value: (row) => row.name,
        show: (row) => [functionLink(row), el("div", null, chips(row.outcomes))] },
      { title: "Package", value: (row) => row.package, show: (row) => packageLink(row.package) },
      { title: "Stage", value: (row) => row.stage },
      { title: "Candidates", isNumber: true, value: (row) => row.candidates },
      ...gainColumns(null, (row) => row.state.gains),
    ], rows.sort((a, b) => b.candidates - a.candidates), {
      empty: "None on this page.",
      alsoSearch: (row) => [row.symbol, row.module, ...row.outcomes, row.state.status === "ok" ? "" : "unprocessed"].join(" "),
    }),
    listed !== candidates && hint("This page has room for the busiest functions of each package, and for the largest changes. " +
      "The history file and a run's functions.csv have them all."),
  ];
}

function functionsView({ run, owner, query }) {
  if (!query.has("symbol")) return [heading("Functions", packagePicker(owner)), functionTable(run, owner)];
  const entry = functions.find((one) => ["package", "module", "stage", "symbol"].every((key) => one[key] === query.get(key)));
  if (!entry) return [el("h1", { class: "code" }, query.get("symbol")), hint("This function is not on this page.")];
  const rows = runs.map((one) => ({ run: one, state: stateIn(entry, one) }))
    .filter(({ state }, at, all) => state && state !== all[at - 1]?.state);
  return [
    el("h1", { class: "code" }, entry.name),
    hint(packageLink(entry.package), ` · ${entry.module} `, tag(entry.stage), " ", el("span", { class: "code" }, entry.symbol)),
    section("Results", table("states", [
      { title: "Since", value: (row) => runName(row.run),
        show: (row) => link(to("changes", { run: row.run.id, base: null }), runName(row.run)) },
      { title: "Outcomes", class: "wide", value: (row) => outcomeTexts(row.state).join(" "),
        show: ({ state }) => (outcomeTexts(state).length ? chips(outcomeTexts(state)) : muted("no candidate")) },
      ...gainColumns(entry.stage, (row) => row.state.gains),
    ], rows.reverse())),
    runs.some((one) => !stateIn(entry, one)) && hint("This page had no room for some of its results. The history file has them all."),
  ];
}
