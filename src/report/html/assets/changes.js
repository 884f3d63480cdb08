// Two runs compared: the view that the page opens on.

function changesView({ base, run }) {
  if (!base) {
    return [el("h1", null, "Results"), runFacts(run), cards({ run }, null), section("Packages", packageMatrices(run))];
  }
  const changed = packages.filter((entry) => inputChange(entry, base, run) || size(entry.at[base.index], entry.at[run.index]));
  const names = unique(changed.map(({ name }) => name));
  const moved = names.length ? `${counted(names.length, "package")} changed` : "No package's figures changed";
  return [
    el("h1", null, `${moved} since ${runName(base)}`),
    runFacts(run),
    notices(base, run, null),
    cards({ base, run }, null),
    section("Where", packageChanges(changed, base, run)),
    section("Functions", functionChanges(base, run, null)),
    section("Passes", passChanges(base, run)),
  ];
}

const change = (before, after, metric) => (after?.gains[metric] ?? 0) - (before?.gains[metric] ?? 0);
const size = (before, after) => sum(data.metrics.map((_, metric) => Math.abs(change(before, after, metric))));
const isLikeForLike = (entry, base, run) => base.config === run.config && !inputChange(entry, base, run);

function runFacts(run) {
  const present = packages.filter((entry) => entry.at[run.index]);
  const facts = [
    runName(run),
    counted(unique(present.map(({ name }) => name)).length, "package"),
    data.toolchains[run.toolchain],
    run.throughput !== null && `${grouped(run.throughput)} MB/s on ${counted(run.threads, "thread")}`,
  ];
  const problems = run.unprocessed > 0 &&
    link(to("functions", { "functions.q": "unprocessed" }), tag(`${grouped(run.unprocessed)} not processed`, "problem"));
  return hint(facts.filter(Boolean).join("  |  "), " ", problems);
}

function notices(base, run, owner) {
  const differ = describeDifferences(base, run, owner);
  if (!differ.length) return hint("Same corpus, config and toolchain in both runs.");
  return el("div", { class: "notice" },
    differ.map(({ what, detail }) => el("p", null, tag(`${what} changed`, what), " ", detail)),
    hint("A change is green or red only where the input and the config are the same in both runs."));
}

/** A card for each metric of each stage. Stages are never added together. */
function cards({ base, run }, owner) {
  const marks = marksOf(owner);
  const card = (stage, metric) => {
    const entries = packagesOf(owner, stage);
    const now = total(entries, metric, run);
    if (now === null) return null;
    const title = metricName(metric);
    return el("div", { class: "card" },
      el("h3", null, title, " ", tag(stage)),
      el("p", { class: "figure" }, grouped(now), " ", base && cardDelta(entries, metric, base, run)),
      run.index > 0 && sparkline(title, runs.slice(0, run.index + 1).map((one) => total(entries, metric, one)), marks));
  };
  return el("div", { class: "cards" }, stages.map((stage) => metricsOf(stage).map((metric) => card(stage, metric))));
}

function cardDelta(entries, metric, base, run) {
  const over = (some) => sum(some.map((entry) => change(entry.at[base.index], entry.at[run.index], metric)));
  const judged = over(entries.filter((entry) => isLikeForLike(entry, base, run)));
  const other = over(entries) - judged;
  const cause = base.config === run.config ? "from input" : "with new config";
  return el("small", null, judged !== 0 && delta(judged, true), " ", other !== 0 && muted(`${signed(other)} ${cause}`),
    !judged && !other && muted("no change"));
}

/** Columns for rows that have `before`, `after` and `isJudged`. */
const deltaColumns = () => metricsOf(null).map((metric) => ({
  title: metricName(metric), isNumber: true,
  value: (row) => change(row.before, row.after, metric),
  show: (row) => delta(change(row.before, row.after, metric), row.isJudged),
}));

/** Like-for-like changes first, then the largest. */
const byImportance = (a, b) => b.isJudged - a.isJudged || size(b.before, b.after) - size(a.before, a.after);

function packageChanges(changed, base, run) {
  const rows = changed.map((entry) => ({
    ...entry, before: entry.at[base.index], after: entry.at[run.index],
    isJudged: isLikeForLike(entry, base, run), note: inputChange(entry, base, run),
  }));
  return table("where", [
    { title: "Package", value: (row) => `${row.name} ${row.note}`, show: (row) => [packageLink(row.name), " ", tag(row.note, "corpus")] },
    { title: "Stage", value: (row) => row.stage },
    ...deltaColumns(),
  ], rows.sort(byImportance), { empty: "No package changed.", shown: 10 });
}

function outcomeChanges(before, after) {
  const status = before.status === after.status ? [] : [`${before.status} → ${after.status}`];
  const keys = unique([...before.outcomes.keys(), ...after.outcomes.keys()]);
  const moves = keys.map((key) => [key, (after.outcomes.get(key) ?? 0) - (before.outcomes.get(key) ?? 0)]);
  return [...status, ...moves.filter(([, move]) => move).map(([key, move]) => `${key} ${signed(move)}`)];
}

/** A chip for each pass among texts such as "sroa/applied 2", and one for each other text. */
function chips(texts) {
  const split = texts.map((text) => text.split("/"));
  return unique(split.map(([head]) => head)).map((head) => {
    const outcomes = split.filter(([other]) => other === head).map(([, outcome]) => outcome).join(", ");
    return [el("span", { class: "chip" }, el("strong", null, head), outcomes && ` ${outcomes}`), " "];
  });
}

function functionChanges(base, run, owner) {
  const scope = packagesOf(owner);
  const judged = new Set(scope.filter((entry) => isLikeForLike(entry, base, run)).map(({ name, stage }) => `${stage} ${name}`));
  const rows = functions.filter((entry) => owner === null || entry.package === owner).flatMap((entry) => {
    const [before, after] = [stateIn(entry, base), stateIn(entry, run)];
    const why = before && after && before !== after ? outcomeChanges(before, after) : null;
    if (!why || (!why.length && !size(before, after))) return [];
    return [{ ...entry, before, after, why, isJudged: judged.has(`${entry.stage} ${entry.package}`) }];
  });
  const unexplained = stages.flatMap((stage) => data.metrics.flatMap((_, metric) => {
    const entries = scope.filter((entry) => entry.stage === stage);
    const listed = sum(rows.filter((row) => row.stage === stage).map((row) => change(row.before, row.after, metric)));
    const rest = (total(entries, metric, run) ?? 0) - (total(entries, metric, base) ?? 0) - listed;
    return rest ? [`${signed(rest)} ${metricName(metric).toLowerCase()} (${stage})`] : [];
  }));
  return [
    table("changed", [
      { title: "Function", class: "wide", value: (row) => row.name,
        show: (row) => [functionLink(row), el("div", null, chips(row.why))] },
      { title: "Package", value: (row) => row.package, show: (row) => packageLink(row.package) },
      { title: "Stage", value: (row) => row.stage },
      ...deltaColumns(),
    ], rows.sort(byImportance), {
      empty: unexplained.length ? "None on this page." : "No function on this page changed.",
      alsoSearch: (row) => `${row.symbol} ${row.why.join(" ")}`, shown: 10,
    }),
    unexplained.length > 0 &&
      hint(`Functions that this page has no room for account for ${unexplained.join(", ")}. The history file has them all.`),
  ];
}

function passChanges(base, run) {
  const isJudged = !differences(base, run).length;
  const rows = passes.flatMap(({ name, stage, at }) => {
    const [before, after] = [at[base.index]?.outcomes ?? new Map(), at[run.index]?.outcomes ?? new Map()];
    return unique([...before.keys(), ...after.keys()])
      .map((outcome) => ({ name, stage, outcome, before: before.get(outcome) ?? 0, after: after.get(outcome) ?? 0 }))
      .filter((row) => row.before !== row.after);
  });
  return table("outcomes", [
    { title: "Pass", value: (row) => row.name, show: (row) => link(to("passes", { stage: row.stage, pass: row.name }), row.name) },
    { title: "Stage", value: (row) => row.stage },
    { title: "Outcome", value: (row) => row.outcome },
    { title: "Before", isNumber: true, value: (row) => row.before },
    { title: "After", isNumber: true, value: (row) => row.after },
    { title: "Change", isNumber: true, value: (row) => row.after - row.before,
      show: (row) => delta(row.after - row.before, isJudged && row.outcome === "applied") },
  ], rows.sort((a, b) => Math.abs(b.after - b.before) - Math.abs(a.after - a.before)), { empty: "No pass changed.", shown: 10 });
}
