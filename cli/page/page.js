// Draws the report. Names reach the document only through append() and attribute values, so they
// are never parsed as markup.
"use strict";

const report = JSON.parse(document.getElementById("report").textContent);
const latest = report.moments.at(-1);

// Building blocks

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child));
  return node;
}
const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  for (; Math.abs(bytes) >= 1023.95 && unit + 1 < units.length; unit++) bytes /= 1024;
  return `${bytes.toFixed(unit ? 1 : 0)} ${units[unit]}`;
}
const change = (bytes) => (bytes > 0 ? "+" : "") + size(bytes);
const count = (number) => number.toLocaleString("en");
const percent = (part, whole) => (whole > 0 ? (100 * part) / whole : 0);
const largest = (items, measure) => items.reduce((most, item) => Math.max(most, measure(item)), 0);
const baseName = (place) => place.slice(place.lastIndexOf("/") + 1);

const paint = (part) => `var(--${part})`;
const key = (colour) => html("span", { class: "key", style: `background:${colour}` });
const legend = (entries) =>
  html("div", { class: "legend" },
    entries.map(([colour, label]) => html("span", {}, key(colour), label)));
const section = (id, title, note, ...content) =>
  html("section", { id }, html("h2", {}, title), html("p", { class: "faint" }, note), ...content);

// A colour from evenly spaced RGB stops, for a share from 0 to 1.
function blend(stops, share) {
  const position = Math.min(Math.max(share, 0), 1) * (stops.length - 1);
  const low = Math.min(Math.floor(position), stops.length - 2);
  const mix = (value, i) => Math.round(value + (stops[low + 1][i] - value) * (position - low));
  return `rgb(${stops[low].map(mix)})`;
}

// `amounts` maps names of parts to bytes, of which `whole` fill the bar.
function bar(amounts, whole, kind = "") {
  return html("div", { class: `bar ${kind}` },
    Object.entries(amounts).map(([part, bytes]) => html("span", {
      title: `${part}: ${size(bytes)}`,
      style: `width:${percent(Math.max(bytes, 0), whole)}%;background:${paint(part)}`,
    })));
}

function table(headings, items, cellsOf) {
  const shownAtFirst = 10;
  const rows = items.map((item, i) => html("tr", i < shownAtFirst ? {} : { hidden: "" },
    cellsOf(item).map((cell) => html("td", {}, cell))));
  const more = html("button", { class: "more" }, `Show ${count(rows.length - shownAtFirst)} more`);
  more.onclick = () => {
    for (const row of rows) row.hidden = false;
    more.remove();
  };
  const head = html("tr", {}, headings.map((heading) => html("th", {}, heading)));
  return [html("table", {}, head, rows), rows.length > shownAtFirst && more];
}

// Sections

function header() {
  const time = new Date(latest.time).toLocaleString();
  return html("header", {},
    html("p", { class: "process faint" }, "Tarn heap report · ", html("code", {}, report.command),
      ` · process ${report.pid} · ${time}`),
    html("h1", {}, report.headline),
    html("p", {}, report.finding),
    html("p", { class: "faint" }, report.advice));
}

function breakdown() {
  const amounts = Object.fromEntries(report.parts.map(({ name }, i) => [name, latest.parts[i]]));
  const parts = report.parts.map(({ name, meaning }) => html("div", {},
    key(paint(name)), `${name} · ${percent(amounts[name], latest.heap).toFixed(0)}%`,
    html("strong", {}, size(amounts[name])), html("small", { class: "faint" }, meaning)));
  return section("breakdown", `${size(latest.heap)} resident in the heap`,
    latest.rss ? `The whole process has an RSS of ${size(latest.rss)}.` : "",
    bar(amounts, latest.heap, "whole"), html("div", { class: "parts" }, parts));
}

function sourceLine({ line, paths }, show) {
  const callers = paths.filter((path) => path.callers.length).map((path) =>
    html("div", { class: "caller" }, paths.length > 1 && `${show(path.resident)} `,
      path.callers.map(({ name, place }) => `from ${name} (${baseName(place)})`).join(", ")));
  return [html("code", { title: line.place }, html("b", {}, baseName(line.place)), " ", line.name),
    ...callers];
}

function lines(id, title, note, { rows, count: total }, show) {
  if (!rows.length) return section(id, title, "There are no sampled blocks to show.");
  const whole = largest(rows, (row) => row.resident);
  if (total > rows.length) note += ` These are the top ${rows.length} of ${count(total)}.`;
  return section(id, title, note,
    table(["Source line", "Resident", "Live", "Blocks", ""], rows, (row) => {
      const live = Math.max(Math.min(row.live, row.resident), 0);
      return [sourceLine(row, show), show(row.resident), show(row.live), count(row.blocks),
        bar({ live, pinned: row.resident - live }, whole)];
    }));
}

function heapMap() {
  const { cellSize, ranges } = report.map;
  const cells = ranges.map((range) => range.cells).join("");
  if (!cells) return null;
  const stops = [[238, 138, 60], [240, 208, 132], [104, 178, 178], [23, 120, 140]];
  const colours = { ".": "rgba(128,145,155,.13)", "-": "rgb(176,196,207)" };
  for (let digit = 0; digit < 10; digit++) colours[digit] = blend(stops, digit / 9);

  // Cells are as large as fits about 1100 by 330 pixels; small ones have no room for a gap.
  const side = Math.min(Math.max(Math.floor(Math.sqrt(360000 / cells.length)), 1), 22);
  const columns = Math.floor(1100 / side);
  const drawn = side > 4 ? side - 1 : side;
  const canvas = html("canvas", {
    width: columns * side, height: Math.ceil(cells.length / columns) * side,
    role: "img", "aria-label": "The heap's pages, coloured by how full they are",
  });
  const context = canvas.getContext("2d");
  for (let i = 0; i < cells.length; i++) {
    context.fillStyle = colours[cells[i]];
    context.fillRect((i % columns) * side, Math.floor(i / columns) * side, drawn, drawn);
  }

  canvas.onmousemove = ({ offsetX, offsetY }) => {
    const scale = columns / canvas.clientWidth;
    let i = Math.floor(offsetY * scale) * columns + Math.floor(offsetX * scale);
    canvas.title = "";
    for (const range of ranges) {
      const cell = range.cells[i];
      if (cell) {
        const address = BigInt(range.start) + BigInt(i) * BigInt(cellSize);
        const state = { ".": "not resident", "-": "free" }[cell] ??
          `${cell * 10} to ${cell * 10 + 10}% live`;
        canvas.title = `0x${address.toString(16)}: ${state}`;
      }
      i -= range.cells.length;
    }
  };
  return section("map", "Map of the heap", `Each cell is ${size(cellSize)}, in address order.`,
    canvas, legend([[colours[0], "under 10% live"], [colours[4], "half live"], [colours[9], "full"],
      [colours["-"], "free but resident"], [colours["."], "not resident"]]));
}

function flameGraph() {
  const { boxes, resident, live } = report.flame;
  if (!boxes.length) return null;
  const stops = [[245, 165, 100], [240, 214, 150], [124, 196, 206]];
  const rowHeight = 24;

  // Boxes come parents first, so each starts where the last one of its level ended.
  const all = [{ level: -1, name: "all", resident, live }, ...boxes];
  const nextStart = [0];
  for (const box of all) {
    box.row = box.level + 1;
    box.start = nextStart[box.row];
    nextStart[box.row] += box.resident;
    nextStart[box.row + 1] = box.start;
    box.node = html("button", {
      title: `${box.name}\n${size(box.resident)} resident, ${size(box.live)} live`,
      style: `top:${box.row * rowHeight}px;background:${blend(stops, box.live / box.resident)}`,
    }, box.name);
    box.node.onclick = () => zoom(box);
  }

  function zoom(focus) {
    for (const box of all) {
      const start = Math.max(box.start, focus.start);
      const end = Math.min(box.start + box.resident, focus.start + focus.resident);
      box.node.hidden = end <= start;
      box.node.style.left = `${percent(start - focus.start, focus.resident)}%`;
      box.node.style.width = `${percent(end - start, focus.resident)}%`;
    }
  }
  zoom(all[0]);
  const height = (largest(all, (box) => box.row) + 1) * rowHeight;
  return section("flame", "Flame graph",
    "Callers are above what they call, and width is resident memory. Click a box to zoom.",
    html("div", { class: "flame", style: `height:${height}px` }, all.map((box) => box.node)),
    legend([[blend(stops, 0), "mostly pinned"], [blend(stops, 1), "mostly live"]]));
}

function timeline() {
  const { moments } = report;
  const [width, height, left, top, bottom] = [1100, 230, 80, 10, 205];
  const peak = largest(moments, (moment) => Math.max(moment.rss, moment.heap));
  const step = 2 ** Math.ceil(Math.log2(Math.max(peak, 5) / 5));
  const steps = Math.max(Math.ceil(peak / step), 1);
  const duration = latest.time - moments[0].time;
  const elapsed = (i) => moments[i].time - moments[0].time;
  const x = (i) =>
    left + (width - left - 6) * (duration ? elapsed(i) / duration : i / (moments.length - 1));
  const y = (bytes) => bottom - ((bottom - top) * bytes) / (step * steps);
  const curve = (measure) => moments.map((moment, i) => `${x(i)},${y(measure(moment))}`);
  const below = (part) => (moment) => moment.parts.slice(0, part).reduce((a, b) => a + b, 0);
  const seconds = (i) => `${(elapsed(i) / 1000).toFixed(1)} s`;

  const grid = Array.from({ length: steps + 1 }, (_, i) => svg("g", {},
    svg("line", { x1: left, x2: width, y1: y(i * step), y2: y(i * step), stroke: "var(--rule)" }),
    svg("text", { x: left - 8, y: y(i * step) + 4, "text-anchor": "end" }, size(i * step))));
  const areas = report.parts.map(({ name }, part) => svg("polygon", {
    points: [...curve(below(part + 1)), ...curve(below(part)).reverse()].join(" "),
    fill: paint(name),
  }));
  const points = moments.map(({ rss }, i) =>
    svg("circle", { cx: x(i), cy: y(rss), r: 3, fill: "var(--ink)" },
      svg("title", {}, `${seconds(i)}: RSS ${size(rss)}`)));
  const rss = svg("polyline",
    { points: curve((moment) => moment.rss).join(" "), fill: "none", stroke: "var(--ink)" });
  return section("timeline", "RSS over time", `From ${moments.length} snapshots.`,
    svg("svg", { viewBox: `0 0 ${width} ${height}` }, grid, areas, rss, points,
      svg("text", { x: left, y: height - 6 }, seconds(0)),
      svg("text", { x: width, y: height - 6, "text-anchor": "end" }, seconds(moments.length - 1))),
    legend([["var(--ink)", "RSS"], ...report.parts.map(({ name }) => [paint(name), name])]));
}

function classes() {
  if (!report.classes.length) return null;
  const whole = largest(report.classes, (row) => row.live + row.pinned + row.cached);
  return section("classes", "Size classes", "The most resident come first.",
    table(["Block size", "Blocks", "Live", "Pinned", "Cached", ""], report.classes,
      ({ size: blockSize, blocks, live, pinned, cached }) => [
        blockSize ? count(blockSize) : "large", count(blocks), size(live), size(pinned),
        size(cached), bar({ live, pinned, cached }, whole)]));
}

function owners() {
  if (!report.owners.length) return null;
  const whole = largest(report.owners, (row) => row.backing);
  return section("owners", "Pools, arenas and heaps", "Those that the program has named.",
    table(["Name", "Kind", "Backing", "Live", ""], report.owners,
      ({ name, kind, backing, live }) => [html("code", {}, name), kind, size(backing), size(live),
        bar({ live, cached: backing - live }, whole)]));
}

document.title = `Tarn heap report: ${report.command}`;
const several = report.moments.length > 1;
fill(document.querySelector("main"), {}, [
  header(),
  breakdown(),
  lines("lines", "Who holds the memory",
    "Resident memory that each line's blocks hold or pin, estimated from samples.",
    report.lines, size),
  heapMap(),
  flameGraph(),
  several && timeline(),
  several && lines("growth", "What grew", "From the earliest snapshot to the latest.",
    report.growth, change),
  html("div", { class: "pair" }, classes(), owners()),
]);
