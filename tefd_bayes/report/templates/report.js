// Draws the report's charts with uPlot, from the numbers that charts.py put in the page.
// The horizontal axis counts rows, row r reaching from r to r + 1, and is labelled in plant time.
// Users' text reaches the page only through textContent and the canvas.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);
const INK = "#1c2733", MUTED = "#5d6b7a", RULE = "#e1e6eb", TREND = "#24578a", HEALTHY = "#2f855a";
const KINDS = { process: "#c8452d", instrument: "#b07d0a" };
const FONT = "11px system-ui, 'Segoe UI', Helvetica, Arial, sans-serif";
const STEPS_PER_BAND = 10, NO_DEPARTURE = -128;
const byId = id => document.getElementById(id);

function unpack(text, Type = Float32Array) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Type(bytes.buffer);
}

const line = (text, level = 0) => Array.from(unpack(text), v => (isFinite(v) ? v + level : null));
const number = (value, digits = 6) =>
  value == null ? "–" : Number(value.toPrecision(digits)).toString();
const shortened = (text, most) => {
  const letters = [...text], half = most >> 1;
  return letters.length <= most ? text : [...letters.slice(0, half), "…", ...letters.slice(-half)].join("");
};

function add(parent, kind, text = "", className = "") {
  const child = Object.assign(document.createElement(kind), { textContent: text, className });
  return parent.appendChild(child);
}

// Rows and plant time

const DAY = 864e5;
const STEPS = [1, 10, 100, 500, ...[1, 2, 5, 10, 15, 30].flatMap(n => [n * 1e3, n * 6e4]),
  ...[1, 2, 3, 6, 12, 24, 48, 168, 336].map(hours => hours * 36e5)].sort((a, b) => a - b);
const ROUNDINGS = [
  ...STEPS.map(step => time => Math.floor(time / step) * step),
  ...[1, 2, 3, 6, 12, 24, 60, 120, 1200].map(months => time => {
    const date = new Date(time), month = date.getUTCFullYear() * 12 + date.getUTCMonth();
    return Date.UTC(2000, Math.floor(month / months) * months - 24000);
  }),
];
const stamp = time => isNaN(time) ? "no time" :
  new Date(time).toISOString().replace("T", " ").replace(/(:00)?\.000Z$|Z$/, "");

class Axis {
  constructor({ edges, times }, runs = []) {
    Object.assign(this, { edges, runs, times: times && unpack(times, Float64Array) });
    this.middles = edges.slice(1).map((stop, bin) => (edges[bin] + stop) / 2);
    this.whole = [edges[0], edges.at(-1)];
  }

  binAt(row) {
    let low = 0, high = this.middles.length - 1;
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.edges[middle] <= row) low = middle; else high = middle - 1;
    }
    return low;
  }

  runAt(row) {
    return this.runs.findLast(([, start]) => start <= row) ?? ["", 0];
  }

  describe(bin) {
    const row = this.edges[bin], count = this.edges[bin + 1] - row, [run, start] = this.runAt(row);
    const when = this.times ? stamp(this.times[bin]) : `row ${row - start}`;
    return (this.runs.length > 1 ? `${run}, ` : "") + when + (count > 1 ? ` (${count} rows)` : "");
  }

  // Returns [row, label] pairs: the runs' names, or round times, or round rows.
  ticks(from, to, most) {
    const apart = (ticks, gap) => {
      let last = -Infinity;
      return ticks.filter(([row]) => row >= from && row <= to && row - last >= gap && ((last = row), true));
    };
    const gap = (0.8 * (to - from)) / most, [, origin] = this.runAt(from);
    if (this.runAt(to - 1)[1] !== origin) {
      const ends = [...this.runs.map(([, start]) => start), this.whole[1]].map(row => Math.min(Math.max(row, from), to));
      const names = this.runs.map(([name], n) => [(ends[n] + ends[n + 1]) / 2,
        name.replace(", ", "\n").split("\n").map(part => shortened(part, 14)).join("\n")]);
      return apart(names.filter((_, n) => ends[n + 1] > ends[n]), gap);
    }
    if (!this.times) {
      const size = 10 ** Math.floor(Math.log10(Math.max((to - from) / most, 1)));
      const step = size * [1, 2, 5, 10].find(n => n * size * most >= to - from);
      const rows = Array.from({ length: most + 1 }, (_, n) => (Math.ceil((from - origin) / step) + n) * step);
      return apart(rows.map(row => [origin + row + 0.5, `row ${row}`]), 0);
    }
    let found = [];
    for (const round of ROUNDINGS) {
      found = [];
      for (let bin = this.binAt(from), last = this.binAt(to - 1); bin <= last && found.length <= most; bin++) {
        const [early, late] = [this.times[bin], this.times[bin + 1]], time = round(late);
        const share = (time - early) / (late - early), [start, stop] = this.edges.slice(bin, bin + 2);
        if (time > early) found.push([start + 0.5 + share * (stop - start), time]);
      }
      if (found.length <= most) break;
    }
    found = apart(found, gap);
    const parts = found.map(([, time]) => stamp(time).split(" "));
    const daily = found.every(([, time]) => time % DAY === 0);
    return found.map(([row], n) => {
      const [day, hour] = parts[n];
      return [row, daily ? day : n && parts[n - 1][0] === day ? hour : `${hour}\n${day}`];
    });
  }
}

// Charts

const charts = new Map(); // by the element that each fills

function chart(holder, axis, lines, { height, y = {}, scale = {}, under, over, tell, ...more }) {
  const style = { stroke: MUTED, font: FONT, grid: { show: false }, ticks: { stroke: RULE, size: 4 }, gap: 3 };
  const zooms = axis === WHOLE, readout = add(holder, "p", "", "readout");
  let ticks = [];
  const splits = (u, _, from, to) => {
    ticks = axis.ticks(from, to, Math.max(Math.floor((u.width - (zooms ? 170 : 70)) / 80), 3));
    return ticks.map(([row]) => row);
  };
  const clipped = draw => u => {
    const { ctx, bbox } = u;
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, 0, bbox.width, bbox.top + bbox.height);
    ctx.clip();
    draw?.(u);
    ctx.restore();
  };
  const plot = new uPlot({
    width: holder.clientWidth, height, padding: [zooms ? 16 : 8, 30, 0, 0], legend: { show: false },
    scales: { x: { time: false, range: () => (zooms ? shown : axis.whole) }, y: scale },
    axes: [
      { ...style, size: 38, splits, values: () => ticks.map(([, label]) => label), lineGap: 1.2 },
      { ...style, size: zooms ? (window.innerWidth < 640 ? 78 : 165) : (u, labels) => Math.max(50, 12 + 7 * Math.max(0, ...(labels ?? []).map(text => text.length))),
        space: 24, values: (u, at) => at.map(v => number(v, 13)), ...y },
    ],
    cursor: { y: false, points: { show: false }, drag: { x: zooms, setScale: false },
      bind: { dblclick: () => () => zooms && zoom(...WHOLE.whole) } },
    hooks: {
      drawClear: [clipped(under)], draw: [clipped(over)],
      setCursor: [u => {
        const bin = axis.binAt(u.posToVal(u.cursor.left, "x"));
        readout.textContent = u.cursor.left < 0 ? "" : `${axis.describe(bin)}: ${tell(bin, u)}`;
      }],
      setSelect: [u => {
        const { left, width } = u.select;
        u.setSelect({ width: 0 }, false);
        if (width > 3) zoom(u.posToVal(left, "x"), u.posToVal(left + width, "x"));
      }],
    },
    ...more,
    series: [{}, ...more.series.map(one => ({ points: { show: false }, ...one }))],
  }, [axis.middles, ...lines], holder);
  charts.set(holder, Object.assign(plot, { zooms }));
  return plot;
}

function shade(u, [start, stop], colour, share = 1) {
  const [left, right] = [start, stop].map(row => u.valToPos(row, "x", true)), { top, height } = u.bbox;
  u.ctx.fillStyle = colour;
  u.ctx.fillRect(left, top + height * (1 - share), Math.max(right - left, uPlot.pxRatio), height * share);
}

function shadeEvents(u, events) {
  const narrowest = (u.scales.x.max - u.scales.x.min) / u.bbox.width;
  for (const { start, stop, kind, slight } of events) {
    if (slight && stop - start < narrowest) continue; // so many would look like one long alarm
    if (kind === "process") shade(u, [start, stop], KINDS.process + "1f");
    else shade(u, [start, stop], KINDS.instrument, 0.04);
  }
}

function drawTrend(parent, axis, trend, events, height) {
  const [name, unit, description] = DATA.tags[trend.tag];
  const states = DATA.states[trend.tag] && ["(new)", ...DATA.states[trend.tag]];
  const figure = add(parent, "figure"), caption = add(figure, "figcaption");
  add(caption, "bdi", name, "tag");
  add(caption, "bdi", [description, unit && `[${unit}]`].filter(Boolean).join(" "), "muted");
  const [actual, expected, low, high] = ["actual", "expected", "low", "high"]
    .map(key => line(trend[key] ?? trend.actual, trend.level));
  if (states) expected.fill(null);
  const edge = side => expected.map(v => (v == null || trend.band == null ? null : v + side * trend.band));
  const alone = actual.flatMap((v, bin) => (v != null && actual[bin - 1] == null && actual[bin + 1] == null ? [bin] : []));
  // Enough digits to see a hundredth of the band, however large the level.
  const digits = Math.min(Math.max(Math.ceil(Math.log10(Math.abs(trend.level) / (trend.band || Infinity))) + 2, 5), 15);
  const reading = value => (states && value != null ? states[Math.round(value) + 1] : number(value, digits));
  const unseen = { stroke: "transparent", width: 0 };
  chart(add(figure, "div", "", "chart"), axis, [edge(1), edge(-1), high, low, expected, actual], {
    height,
    y: states ? { splits: () => states.map((_, n) => n - 1), values: () => states.map(state => shortened(state, 16)) } : {},
    series: [unseen, unseen, unseen, unseen, { stroke: HEALTHY, width: 1 },
      { stroke: TREND, width: 1.2, points: { show: false, filter: () => alone, size: 3, fill: TREND } }],
    bands: [{ series: [1, 2], fill: HEALTHY + "38" }, { series: [3, 4], fill: TREND + "26" }],
    scale: { range: (u, least, most) => {
      if (states) return [-1.3, states.length - 1.7];
      const margin = 0.06 * (most - least) || Math.abs(most) / 100 || 1;
      return least == null ? [0, 1] : [least - margin, most + margin];
    } },
    under: u => shadeEvents(u, events),
    tell: bin => `${reading(actual[bin])} ${unit}`.trim() + (expected[bin] == null ? "" :
      `, expected ${reading(expected[bin])} ± ${number(trend.band, 2)}`),
  });
  return figure;
}

function drawOnset(holder, { axis: bins, shares: packed, credible: [low, high] }, kind) {
  const axis = new Axis(bins), shares = line(packed), top = Math.max(...shares) * 1.05 || 1;
  chart(holder, axis, [shares], {
    height: 125, series: [{ paths: () => null }], scale: { range: [0, top] },
    y: { size: 42, values: (u, at) => at.map(v => `${number(100 * v, 3)}%`) },
    under: u => shares.forEach((share, bin) => {
      const rows = axis.edges.slice(bin, bin + 2);
      shade(u, rows, rows[1] > low && rows[0] <= high ? KINDS[kind] : "#c9d1d9", share / top);
    }),
    tell: bin => `${number(100 * shares[bin], 2)}%`,
  });
}

function drawTimeline(holder) {
  const scores = line(DATA.scores), top = 1.3 * Math.max(2, ...scores);
  const marks = (top < 20 ? [0.2, 0.5, 1, 2, 5, 10] : [1, 10, 100, 1e3, 1e4]).filter(v => v < top);
  chart(holder, WHOLE, [scores.map(v => v && Math.log10(v))], {
    height: 180, series: [{ stroke: INK, width: 0.8 }], scale: { range: [-0.72, Math.log10(top)] },
    y: { splits: () => marks.map(Math.log10), values: () => marks.map(v => `${v}×`) },
    under: u => {
      DATA.normal.forEach(rows => shade(u, rows, HEALTHY + "1c"));
      DATA.excluded.forEach(rows => shade(u, rows, MUTED + "33"));
      if (DATA.runs.length <= 60) DATA.runs.slice(1).forEach(([, row]) => shade(u, [row, row], "#c9d1d9"));
      shadeEvents(u, DATA.events);
    },
    over: u => {
      const { ctx, bbox } = u, ratio = uPlot.pxRatio, taken = [];
      Object.assign(ctx, { fillStyle: KINDS.process, textAlign: "center", textBaseline: "bottom" });
      ctx.font = `bold ${FONT.replace("11", 11 * ratio)}`;
      for (let x = 0; x < bbox.width; x += 7 * ratio) ctx.fillRect(bbox.left + x, u.valToPos(0, "y", true), 4 * ratio, ratio);
      const seen = DATA.events.filter(one => !one.slight && one.start >= shown[0] && one.start < shown[1]);
      for (const event of seen.slice(0, 15)) {
        const x = Math.min(Math.max(u.valToPos(event.start, "x", true), bbox.left + 9 * ratio), bbox.left + bbox.width - 9 * ratio);
        if (taken.some(other => Math.abs(x - other) < 22 * ratio)) continue;
        taken.push(x);
        ctx.fillStyle = KINDS[event.kind];
        ctx.fillText(event.number, x, bbox.top - 2 * ratio);
      }
    },
    tell: bin => `score ${number(scores[bin], 2)}×` + DATA.events
      .filter(one => one.start < WHOLE.edges[bin + 1] && one.stop > WHOLE.edges[bin])
      .slice(0, 4).map(one => `, event ${one.number}`).join(""),
  });
}

// The plant-wide picture. A pixel shows the largest departure of the bins under it.
function drawPlant(holder) {
  const steps = unpack(DATA.departures, Int8Array), nBins = WHOLE.middles.length, nTags = DATA.tags.length;
  const pitch = Math.min(Math.max((nTags <= 60 ? 720 : 500) / nTags, 1), 18), named = [];
  // Where not all names fit, those of the events come first.
  for (const tag of new Set([...DATA.events.flatMap(event => event.tags), ...DATA.tags.keys()])) {
    if (named.every(other => Math.abs(other - tag) * pitch >= 12)) named.push(tag);
  }
  const tagAt = u => Math.min(Math.max(Math.floor(nTags - u.posToVal(u.cursor.top, "y")), 0), nTags - 1);
  const colour = step => {
    if (step === NO_DEPARTURE) return [223, 225, 228, 255];
    const depth = Math.log(Math.max(Math.abs(step) / STEPS_PER_BAND, 1)) / Math.log(8);
    return [...(step > 0 ? [190, 50, 30] : [30, 85, 160]), 255 * depth];
  };
  const colours = Array.from({ length: 256 }, (_, n) => colour(n + NO_DEPARTURE));
  const size = step => (step === NO_DEPARTURE ? -1 : Math.abs(step));
  const plot = chart(holder, WHOLE, [WHOLE.middles.map(() => 0)], {
    height: Math.round(nTags * pitch) + 54, series: [{ paths: () => null }], scale: { range: [0, nTags] },
    y: { splits: () => named.map(tag => nTags - tag - 0.5), values: () => named.map(tag => shortened(DATA.tags[tag][0], window.innerWidth < 640 ? 8 : 24)) },
    under: ({ ctx, bbox }) => {
      const width = Math.max(Math.round(bbox.width / uPlot.pxRatio), 1), image = new ImageData(width, nTags);
      const rowAt = x => shown[0] + (x / width) * (shown[1] - shown[0]);
      for (let x = 0; x < width; x++) {
        const first = WHOLE.binAt(rowAt(x)), last = WHOLE.binAt(rowAt(x + 0.999));
        for (let tag = 0; tag < nTags; tag++) {
          let worst = NO_DEPARTURE;
          for (let at = tag * nBins + first; at <= tag * nBins + last; at++) {
            if (size(steps[at]) > size(worst)) worst = steps[at];
          }
          image.data.set(colours[worst - NO_DEPARTURE], 4 * (tag * width + x));
        }
      }
      const picture = Object.assign(document.createElement("canvas"), { width, height: nTags });
      picture.getContext("2d").putImageData(image, 0, 0);
      Object.assign(ctx, { imageSmoothingEnabled: false, fillStyle: "#fafbfc" });
      ctx.fillRect(bbox.left, bbox.top, bbox.width, bbox.height);
      ctx.drawImage(picture, bbox.left, bbox.top, bbox.width, bbox.height);
    },
    tell: (bin, u) => {
      const tag = tagAt(u), step = steps[tag * nBins + bin], [name, , description] = DATA.tags[tag];
      const how = step === NO_DEPARTURE ? "not judged" : size(step) <= STEPS_PER_BAND ? "within its band" :
        `${size(step) / STEPS_PER_BAND}${size(step) === 127 ? " or more" : ""} bands ${step > 0 ? "above" : "below"} expected`;
      return [name, description, how].filter(Boolean).join(", ");
    },
  });
  plot.over.addEventListener("click", () => showTag(tagAt(plot)));
}

// Looking into things

const WHOLE = new Axis(DATA.axis, DATA.runs), openTags = new Map();
let shown = WHOLE.whole;

function zoom(from, to) {
  const [first, last] = WHOLE.whole, length = Math.min(Math.max(Math.round(to - from), 10), last - first);
  from = Math.min(Math.max(Math.round(from), first), last - length);
  shown = [from, from + length];
  for (const plot of charts.values()) if (plot.zooms) plot.setScale("x", { min: shown[0], max: shown[1] });
  byId("shown").textContent = length === last - first ? "" :
    [from, shown[1] - 1].map(row => WHOLE.describe(WHOLE.binAt(row)).replace(/ \(\d+ rows\)$/, "")).join(" to ");
}

function hideTag(tag) {
  const figure = openTags.get(tag), holder = figure.querySelector(".chart");
  charts.get(holder).destroy();
  charts.delete(holder);
  openTags.delete(tag);
  figure.remove();
}

function showTag(tag) {
  if (openTags.has(tag)) hideTag(tag);
  const figure = drawTrend(byId("trends"), WHOLE, DATA.trends[tag], DATA.events, 165);
  byId("trends").prepend(figure);
  add(figure.firstChild, "button", "Close").onclick = () => hideTag(tag);
  openTags.set(tag, figure);
}

function showEvent(number) {
  const { start, stop, tags } = DATA.events.find(event => event.number === number);
  const margin = Math.max((stop - start) / 2, 30);
  zoom(start - margin, stop + margin);
  [...openTags.keys()].forEach(hideTag);
  [...tags].reverse().forEach(showTag);
  byId("timeline").scrollIntoView();
}

function fitCharts() {
  for (const [holder, plot] of charts) {
    if (plot.width !== holder.clientWidth) plot.setSize({ width: holder.clientWidth, height: plot.height });
  }
}

drawTimeline(byId("score"));
drawPlant(byId("plant"));
showTag(DATA.events[0]?.tags[0] ?? 0);
for (const { event, axis, trends, onset } of DATA.cards) {
  const card = byId(`event-${event.number}`), grid = card.querySelector(".trends");
  drawOnset(card.querySelector(".onset"), onset, event.kind);
  trends.forEach(trend => drawTrend(grid, new Axis(axis), trend, [{ ...event, slight: false }], 150));
}
DATA.tags.forEach(([name, , description]) => (add(byId("tags"), "option", description).value = name));
byId("find").onchange = ({ target }) => {
  const wanted = target.value.trim().toLowerCase();
  let tag = DATA.tags.findIndex(([name]) => name === target.value);
  if (tag < 0) tag = DATA.tags.findIndex(words => words.join(" ").toLowerCase().includes(wanted));
  if (!wanted || tag < 0) return;
  showTag(tag);
  target.value = "";
};
document.addEventListener("click", ({ target: { dataset } }) => {
  const [from, to] = shown, length = to - from;
  if (dataset.event) showEvent(Number(dataset.event));
  if (dataset.move) zoom(...dataset.move.split(" ").map(share => from + share * length));
  if ("all" in dataset) zoom(...WHOLE.whole);
});
new ResizeObserver(() => requestAnimationFrame(fitCharts)).observe(document.body);
fitCharts();
