// Trends, drawn with uPlot. Runs are evenly spaced, so that two of one day do not overlap.

const charts = new Map();
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** Draws a chart once its place has a width, and keeps it to that width. */
const resizer = new ResizeObserver((entries) => {
  for (const { target, contentRect: { width } } of entries) {
    const chart = charts.get(target);
    if (chart?.plot) chart.plot.setSize({ width, height: chart.height });
    else if (chart) chart.plot = new uPlot({ width, height: chart.height, ...chart.options }, chart.points, target);
  }
});

function destroyCharts() {
  resizer.disconnect();
  for (const { plot } of charts.values()) plot?.destroy();
  charts.clear();
}

function place(label, height, values, options) {
  const target = el("div", { class: "chart", role: "img", "aria-label": label, style: `height: ${height}px` });
  charts.set(target, { height, options, points: [values.map((_, index) => index), values] });
  resizer.observe(target);
  return target;
}

/** For each run that differs from the one before: its index and how. */
function marksOf(owner, more = () => []) {
  const marks = runs.slice(1).map((run, at) => [run.index, [...differences(runs[at], run, owner), ...more(runs[at], run)]]);
  return new Map(marks.filter(([, kinds]) => kinds.length));
}

/** A mark stands between the two runs. Where a kind is frequent, it is only a tick at the top. */
function drawMarks(plot, marks) {
  const { ctx, bbox } = plot;
  const kinds = [...marks.values()].flat();
  ctx.save();
  ctx.lineWidth = 1.5 * devicePixelRatio;
  unique(kinds).sort().forEach((kind, lane) => {
    const isDense = kinds.filter((other) => other === kind).length * 24 * devicePixelRatio > bbox.width;
    ctx.strokeStyle = colour(kind);
    ctx.setLineDash(isDense ? [] : [4 * devicePixelRatio, 3 * devicePixelRatio]);
    ctx.beginPath();
    for (const [index] of [...marks].filter(([, found]) => found.includes(kind))) {
      const x = plot.valToPos(index - 0.5, "x", true) + 2 * lane * devicePixelRatio;
      if (x < bbox.left || x > bbox.left + bbox.width) continue;
      ctx.moveTo(x, bbox.top);
      ctx.lineTo(x, bbox.top + (isDense ? 6 * devicePixelRatio : bbox.height));
    }
    ctx.stroke();
  });
  ctx.restore();
}

/** The line is broken at a mark, since the figures on its two sides are not comparable. */
function line(marks, hasPoints) {
  // With many marks, little of it would be left.
  const breaks = marks.size * 8 <= runs.length ? [...marks.keys()] : [];
  const gaps = (plot, _series, _first, _last, nullGaps) => {
    const ours = breaks.map((index) => [index - 1, index].map((at) => Math.round(plot.valToPos(at, "x", true))));
    return [...nullGaps, ...ours].sort((a, b) => a[0] - b[0]);
  };
  const stroke = colour("accent");
  return { stroke, width: 2, gaps, points: { show: hasPoints, size: 5, fill: stroke } };
}

const paddedRange = (_plot, low, high) => {
  const margin = Math.max((high - low) * 0.15, Math.abs(high) * 0.005, 1);
  return [low >= 0 ? Math.max(0, low - margin) : low - margin, high + margin];
};

function sparkline(label, values, marks) {
  return place(`${label}: trend`, 44, values, {
    series: [{}, line(marks, false)],
    scales: { x: { time: false }, y: { range: paddedRange } },
    axes: [{ show: false }, { show: false }],
    legend: { show: false },
    cursor: { show: false },
    hooks: { draw: [(plot) => drawMarks(plot, marks)] },
  });
}

/** A click on a run opens what changed in it. */
function trendChart(title, values, marks, owner) {
  const readout = el("p", { class: "hint" });
  const describe = (index) => readout.replaceChildren(
    el("strong", null, values[index] === null ? "none" : grouped(values[index])), ` ${runName(runs[index])} `,
    ...(marks.get(index) ?? []).map((kind) => tag(kind, kind)));
  const axis = { stroke: colour("muted"), ticks: { show: false }, font: "12px system-ui, sans-serif" };
  const open = (plot) => plot.over.addEventListener("click", () => {
    if (plot.cursor.idx === null) return;
    location.hash = to(owner === null ? "changes" : "packages", { run: runs[plot.cursor.idx].id, base: null, package: owner });
  });
  const steps = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000];
  const chart = place(`${title}: trend. The table of runs below has its figures.`, 200, values, {
    series: [{}, line(marks, runs.length <= 60)],
    scales: { x: { time: false, range: [-0.5, runs.length - 0.5] }, y: { range: paddedRange } },
    axes: [
      { ...axis, grid: { show: false }, size: 28, space: 110, incrs: steps,
        values: (_plot, ticks) => ticks.map((index) => (runs[index] ? runName(runs[index]).split(" · ")[0] : "")) },
      { ...axis, grid: { stroke: colour("rule"), width: 1 }, size: 64, incrs: [...steps, ...steps.map((n) => n * 1e3).slice(2)] },
    ],
    legend: { show: false },
    cursor: { y: false, drag: { x: false } },
    hooks: {
      draw: [(plot) => drawMarks(plot, marks)],
      setCursor: [(plot) => describe(plot.cursor.idx ?? latest.index)],
      ready: [open],
    },
  });
  describe(latest.index);
  return el("div", { class: "card" }, el("h3", null, title), readout, chart);
}
