// The page's data, decoded. data.rs is the other side of this format.

const data = JSON.parse(document.getElementById("data").textContent);
const runs = data.runs.map((run, index) => ({ ...run, index }));
const latest = runs.at(-1);
const STAGE_ORDER = ["raw", "ossa", "opaque", "lowered"];
const byStage = (a, b) => STAGE_ORDER.indexOf(a) - STAGE_ORDER.indexOf(b);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const unique = (items) => [...new Set(items)];
const NO_GAINS = data.metrics.map(() => 0);

/** One decoded row for each run, or undefined where the run has none. */
function expand(stretches, decode) {
  const rows = new Array(runs.length);
  for (let at = 0, end = runs.length; at < stretches.length; end -= stretches[at], at += 2) {
    if (stretches[at + 1]) rows.fill(decode(stretches[at + 1]), end - stretches[at], end);
  }
  return rows;
}

function decodeTotals([input = 0, functions = 0, ...gains]) {
  return { input, functions, gains: NO_GAINS.map((_, metric) => gains[metric] ?? 0) };
}

/** `outcomes` maps "applied", "limited" and each bailout reason to its count. */
function decodePass([position = 0, applied = 0, limited = 0, ...pairs]) {
  const outcomes = new Map([["applied", applied], ["limited", limited]]);
  for (let at = 0; at < pairs.length; at += 2) outcomes.set(data.reasons[pairs[at]], pairs[at + 1]);
  return { position, applied, outcomes, candidates: sum([...outcomes.values()]) };
}

const packages = data.packages.map(([[name, stage], rows]) => ({ name, stage, at: expand(rows, decodeTotals) }));
const passes = data.passes.map(([[stage, name], rows]) => ({ name, stage, at: expand(rows, decodePass) }));
const packagePasses = new Map();
for (const [[owner, stage, name], rows] of data.packagePasses) {
  if (!packagePasses.has(owner)) packagePasses.set(owner, []);
  packagePasses.get(owner).push({ name, stage, at: expand(rows, decodePass) });
}
const packageNames = unique(packages.map((entry) => entry.name));
const stages = unique(packages.map((entry) => entry.stage)).sort(byStage);
const missingInformation = new Set(data.missingInformation.map((pair) => pair.join("/")));
const help = new Map(Object.entries(data.help));

const functions = data.functions.map(({ names: [owner, module, stage, symbol, demangled], first, states }) => ({
  package: owner, module, stage, symbol, first,
  name: demangled || symbol,
  states: states.map(([since, until, status, gains, byPass]) => ({
    since, until, status, gains,
    outcomes: new Map(Object.entries(byPass).flatMap(([pass, counts]) =>
      Object.entries(counts).map(([outcome, count]) => [`${pass}/${outcome}`, count]))),
  })),
}));
const UNTOUCHED = { status: "ok", gains: NO_GAINS, outcomes: new Map() };

/** Undefined if the page had no room for it. */
function stateIn(entry, run) {
  if (run.id < entry.first) return UNTOUCHED;
  return entry.states.find(({ since, until }) => since <= run.id && (until === null || run.id < until));
}

/** The entries of `packages` for one package, or for all if `owner` is null. */
const packagesOf = (owner, stage) =>
  packages.filter((entry) => (owner === null || entry.name === owner) && (!stage || entry.stage === stage));

/** The sum of a metric over `entries`, or null if the run has none of them. */
function total(entries, metric, run) {
  const present = entries.filter((entry) => entry.at[run.index]);
  return present.length ? sum(present.map((entry) => entry.at[run.index].gains[metric])) : null;
}

const gainedMetrics = new Map(stages.map((stage) => [stage, data.metrics.map((_, metric) => metric).filter((metric) =>
  packagesOf(null, stage).some((entry) => entry.at.some((row) => row.gains[metric] !== 0)))]));

/** The metrics worth showing: those that some run moved, at one stage or at any. */
function metricsOf(stage) {
  const moved = stage ? gainedMetrics.get(stage) : unique([...gainedMetrics.values()].flat()).sort();
  return moved.length ? moved : stage === "raw" ? [2] : [0, 1, 2];
}

/** The passes that ran at `stage`, in the pipeline's order. */
function passesIn(run, stage) {
  const ran = passes.filter((pass) => pass.stage === stage && pass.at[run.index]);
  return ran.sort((a, b) => a.at[run.index].position - b.at[run.index].position);
}

const passOfPackage = (owner, pass) =>
  packagePasses.get(owner)?.find((entry) => entry.stage === pass.stage && entry.name === pass.name);
const isDetailed = (run) => runs.length - run.index <= data.detailedRuns;

/** Which of corpus, config and toolchain differ, for one package or for all. */
function differences(base, run, owner = null) {
  const differ = ["config", "toolchain"].filter((what) => base[what] !== run[what]);
  const isSameInput = owner === null
    ? base.corpus === run.corpus
    : packagesOf(owner).every((entry) => !inputChange(entry, base, run));
  return isSameInput ? differ : ["corpus", ...differ];
}

/** Why a package's figures in two runs are not of the same input, or "" if they are. */
function inputChange(entry, base, run) {
  const [before, after] = [entry.at[base.index], entry.at[run.index]];
  if (before?.input === after?.input) return "";
  return !before ? "added" : !after ? "removed" : "input changed";
}

function configChanges(base, run) {
  const [before, after] = [data.configs[base.config], data.configs[run.config]];
  const changed = unique([...Object.keys(before), ...Object.keys(after)]).filter((key) => before[key] !== after[key]);
  const relevant = changed.filter((key) => !key.startsWith("passes.") || stages.includes(key.slice("passes.".length)));
  return (relevant.length ? relevant : changed).map((key) => {
    const moves = key.startsWith("passes.") ? listChanges(before[key], after[key]) : "";
    return `${key}: ${moves || `${before[key] || "none"} → ${after[key] || "none"}`}`;
  });
}

/** What one list with commas has gained and lost. */
function listChanges(before = "", after = "") {
  const onlyIn = (one, other) => one.split(",").filter((item) => item && !other.split(",").includes(item));
  return [...onlyIn(after, before).map((item) => `+${item}`), ...onlyIn(before, after).map((item) => `−${item}`)].join(" ");
}

/** A sentence for each of `differences`. */
function describeDifferences(base, run, owner = null) {
  const describe = {
    corpus() {
      const changed = unique(packagesOf(owner).filter((entry) => inputChange(entry, base, run)).map(({ name }) => name));
      const more = changed.length > 4 ? ` and ${changed.length - 4} more` : "";
      return changed.slice(0, 4).join(", ") + more || "files were renamed, or hold no function";
    },
    config: () => configChanges(base, run).join("; "),
    toolchain: () => [base, run].map(({ toolchain }) => data.toolchains[toolchain] || "unknown").join(" → "),
  };
  return differences(base, run, owner).map((what) => ({ what, detail: describe[what]() }));
}
