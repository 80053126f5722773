// Draws the report. Names reach the document only through append() and attribute values, so they
// are never parsed as markup.
"use strict";

const { report, moment, parts, flame, map } =
  JSON.parse(document.getElementById("report").textContent);
const focus = report.snapshots[report.focus];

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

function duration(milliseconds) {
  const units = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
  const seconds = Math.round(milliseconds / 1000);
  if (seconds < 60) return `${(milliseconds / 1000).toFixed(milliseconds < 100 ? 3 : 1)} s`;
  const first = units.findIndex(([, length]) => seconds >= length);
  const [[name, length], [restName, restLength]] = units.slice(first);
  const rest = Math.floor((seconds % length) / restLength);
  return `${Math.floor(seconds / length)} ${name}${rest ? ` ${rest} ${restName}` : ""}`;
}

const paint = (part) => `var(--${part})`;
const key = (colour) => html("span", { class: "key", style: `background:${colour}` });
const legend = (entries, ...first) =>
  html("div", { class: "legend" }, first,
    entries.map(([colour, label]) => html("span", {}, key(colour), label)));
const section = (id, title, note, ...content) =>
  html("section", { id }, html("h2", {}, title), html("p", { class: "faint" }, note), ...content);

const scale = (low, colours, high) => html("span", {}, low,
  html("span", { class: "scale" }, colours.map(key)), high);

// A drawing is made for the width that it gets, so that its text and cells keep their size.
const drawings = [];
function drawing(draw, attributes = {}) {
  const node = html("div", attributes);
  let drawnWidth = 0;
  drawings.push(() => {
    if (node.clientWidth !== drawnWidth) draw(node, (drawnWidth = node.clientWidth));
  });
  return node;
}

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

// The first column names the row and the last is a picture. The others hold figures.
function table(headings, items, cellsOf) {
  const shownAtFirst = 10;
  const rows = items.map((item, i) => html("tr", i < shownAtFirst ? {} : { hidden: "" },
    cellsOf(item).map((cell, column) =>
      html("td", column && headings[column] ? { "data-heading": headings[column] } : {}, cell))));
  const more = html("button", { class: "plain" }, `Show ${count(rows.length - shownAtFirst)} more`);
  more.onclick = () => {
    for (const row of rows) row.hidden = false;
    more.remove();
  };
  const head = html("tr", {}, headings.map((heading) => html("th", {}, heading)));
  return [html("table", {}, html("thead", {}, head), html("tbody", {}, rows)),
    rows.length > shownAtFirst && more];
}

// The verdict and the totals

function header() {
  const [first, ...rest] = report.verdicts;
  const sentence = (text) => (first.line ? text : text[0].toUpperCase() + text.slice(1));
  return html("header", {},
    html("p", { class: "process faint" }, "Tarn heap report · ", html("code", {}, report.command),
      ` · process ${report.pid} · ${new Date(focus.time_ms).toLocaleString()}`),
    html("h1", {}, first.headline),
    html("p", {}, sentence(first.finding)),
    html("p", { class: "faint" }, first.advice),
    rest.map(({ headline, finding, advice }) => html("p", { class: "later" },
      html("b", {}, `${headline}: `), `${finding} `, html("span", { class: "faint" }, advice))));
}

function warnings() {
  return report.warnings.length > 0 && html("section", { id: "warnings" },
    html("h2", {}, "Warnings"), html("ul", {}, report.warnings.map((text) => html("li", {}, text))));
}

function breakdown() {
  const amounts = Object.fromEntries(parts.map(({ name }) => [name, focus[name]]));
  return section("breakdown", `${size(focus.heap)} resident in the heap ${moment}`,
    focus.rss ? `The whole process has an RSS of ${size(focus.rss)}.` : "",
    bar(amounts, focus.heap, "whole"),
    html("div", { class: "parts" }, parts.map(({ name, meaning }) => html("div", {},
      key(paint(name)), `${name} · ${percent(focus[name], focus.heap).toFixed(0)}%`,
      html("strong", {}, size(focus[name])), html("small", { class: "faint" }, meaning)))));
}

// Lines

const from = (callers) => callers.map(({ name, label }) => `from ${name ?? "?"} (${label})`).join(", ");
const note = (text) => text && html("div", { class: "callers" }, text);
const figures = (row, show) =>
  [show(row.resident), `± ${size(row.error)}`, show(row.live), count(row.blocks)];
const topOf = (shown, total) => (total > shown ? ` These are the top ${shown} of ${count(total)}.` : "");

// A template's arguments can fill a screen, so the whole name is there only on request.
function sourceLine(row, tag) {
  return html("details", {},
    html("summary", {}, html("code", {}, html("b", {}, row.label), " ", row.name),
      [row.owner, tag].map((text) => text && html("span", { class: "tag" }, text))),
    note(row.place), note(row.function));
}

function lines() {
  const title = "Who holds the memory";
  if (!report.lines.length) return section("lines", title, "There are no sampled blocks to show.");
  const whole = largest(report.lines, (row) => row.resident);
  const cellsOf = (row) => [
    [sourceLine(row, row.mostly_untouched && `${size(row.allocated)} allocated, mostly untouched`),
      ...row.paths.map(({ callers, resident }) => note(row.path_count > 1
        ? `${size(resident)} ${from(callers) || "with no known caller"}` : from(callers))),
      note(row.path_count > row.paths.length && `and ${count(row.path_count - row.paths.length)} more`)],
    ...figures(row, size), bar({ live: row.live, pinned: row.pinned }, whole)];
  return section("lines", title,
    `Resident memory that each line's blocks hold or pin ${moment}, estimated from samples.` +
      topOf(report.lines.length, report.line_count),
    table(["Source line", "Resident", "Error", "Live", "Blocks", ""], report.lines, cellsOf));
}

function sparkline(history) {
  const most = largest(history, (bytes) => bytes) || 1;
  return svg("svg", { class: "trend", viewBox: `0 0 ${history.length - 1} 1`,
    preserveAspectRatio: "none", "aria-hidden": "true" },
  svg("polyline", { points: history.map((bytes, i) => `${i},${1 - bytes / most}`).join(" "),
    fill: "none", stroke: paint("live"), "stroke-width": 2, "vector-effect": "non-scaling-stroke" }));
}

function changes(id, title, text, rows, total) {
  return section(id, title, text + topOf(rows.length, total), rows.length > 0 &&
    table(["Source line", "Resident", "Error", "Live", "Blocks", ""], rows, (row) => [
      [sourceLine(row, row.trend_phrase && `grew ${row.trend_phrase}`), note(from(row.callers))],
      ...figures(row, change), sparkline(row.history)]));
}

function growth() {
  if (!report.growth) return [];
  const { compared, grew, shrank } = report.growth;
  const time = (index) => report.snapshots[compared.at(index)].time_ms;
  const unclear = report.growth.unclear_count;
  const over = `Over ${compared.length} snapshots and ${duration(time(-1) - time(0))}.`;
  return [
    changes("growth", "What grew", over + (grew.length ? "" : " No line clearly did.") +
      (unclear ? ` Lines whose change is too small to tell: ${count(unclear)}.` : ""),
    grew, report.growth.grew_count),
    shrank.length > 0 && changes("shrank", "What shrank", over, shrank, report.growth.shrank_count)];
}

// The map

function heapMap() {
  const cells = map.ranges.map((range) => range.cells).join("");
  if (!cells) return null;
  const stops = [[238, 138, 60], [240, 208, 132], [104, 178, 178], [23, 120, 140]];
  const digits = Array.from({ length: 10 }, (_, digit) => blend(stops, digit / 9));
  const colours = { ...digits, "-": "rgb(158,178,192)", ".": "rgba(128,145,155,.2)" };
  const readout = html("p", { class: "readout faint" });

  function describe(index) {
    for (const range of map.ranges) {
      const cell = range.cells[index];
      if (cell) {
        const address = BigInt(range.start) + BigInt(index) * BigInt(map.cellSize);
        const state = { ".": "not resident", "-": "free but resident" }[cell] ??
          `${cell * 10} to ${cell * 10 + 10}% live`;
        return `0x${address.toString(16)}: ${state}`;
      }
      index -= range.cells.length;
    }
    return "";
  }

  // Cells are as large as fits a height of about 330 pixels. A gap would pale the small ones.
  function draw(node, width) {
    const side = Math.min(Math.max(Math.floor(Math.sqrt((width * 330) / cells.length)), 1), 22);
    const columns = Math.max(Math.floor(width / side), 1);
    const drawn = side >= 10 ? side - 1 : side;
    const canvas = html("canvas", {
      width: columns * side, height: Math.ceil(cells.length / columns) * side,
      role: "img", "aria-label": "The heap's pages, coloured by how full they are",
    });
    const context = canvas.getContext("2d");
    for (let i = 0; i < cells.length; i++) {
      context.fillStyle = colours[cells[i]];
      context.fillRect((i % columns) * side, Math.floor(i / columns) * side, drawn, drawn);
    }
    canvas.onpointermove = canvas.onpointerdown = ({ offsetX, offsetY }) => {
      readout.textContent = describe(Math.floor(offsetY / side) * columns + Math.floor(offsetX / side));
    };
    node.replaceChildren(canvas);
  }
  return section("map", "Map of the heap", `Each cell is ${size(map.cellSize)}, in address order.`,
    drawing(draw),
    legend([[colours["-"], "free but resident"], [colours["."], "not resident"]],
      scale("under 10% live", digits, "over 90% live")), readout);
}

// The flame graph

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "12px system-ui, sans-serif";

// The end of a name says the most, so scopes go first, then the size, and only then letters.
function boxLabel({ name, resident }, width) {
  if (width < 24) return "";
  const fits = (text) => ruler.measureText(text).width <= width - 8;
  const scopes = name.split("::");
  const tails = scopes.map((_, i) => (i ? "…" : "") + scopes.slice(i).join("::"));
  const method = scopes.at(-1);
  const whole = [...tails.map((tail) => `${tail} · ${size(resident)}`), ...tails, method].find(fits);
  if (whole) return whole;
  let length = Math.min(method.length, width);
  while (length > 0 && !fits(`${method.slice(0, length)}…`)) length--;
  return length ? `${method.slice(0, length)}…` : "";
}

// Boxes come parents first, so each starts where the last one of its row ended.
function layOut(boxes) {
  const nextStart = [0];
  const lastInRow = [];
  for (const box of boxes) {
    box.start = nextStart[box.row];
    nextStart[box.row] += box.resident;
    nextStart[box.row + 1] = box.start;
    box.parent = lastInRow[box.row - 1];
    lastInRow[box.row] = box;
  }
}

function flameGraph() {
  if (flame.length < 2) return null;
  const stops = [[245, 165, 100], [240, 214, 150], [124, 196, 206]];
  const rowHeight = 26;
  const [root] = flame;
  const graph = html("div", { class: "flame", role: "group", "aria-label": "Flame graph" });
  const readout = html("p", { class: "readout" });
  const reset = html("button", { class: "plain", id: "reset" }, "Reset zoom");
  let [zoomed, current] = [root, root];
  layOut(flame);

  const amounts = (box) => `${size(box.resident)} resident ` +
    `(${percent(box.resident, root.resident).toFixed(1)}%), ${size(box.live)} live`;
  const describe = (box) => readout.replaceChildren(html("b", {}, box.name), ` ${amounts(box)} `,
    html("span", { class: "faint" }, box.place));

  // The graph is one stop for Tab, and the arrow keys move within it.
  function select(box) {
    current.node.tabIndex = -1;
    box.node.tabIndex = 0;
    describe((current = box));
  }

  function zoom(target) {
    zoomed = target;
    const width = graph.clientWidth;
    for (const box of flame) {
      const start = Math.max(box.start, target.start);
      const share = (Math.min(box.start + box.resident, target.start + target.resident) - start) /
        target.resident;
      box.node.hidden = share <= 0;
      if (share <= 0) continue;
      box.node.classList.toggle("above", box.row < target.row);
      box.node.style.left = `${percent(start - target.start, target.resident)}%`;
      box.node.style.width = `${100 * share}%`;
      box.node.textContent = boxLabel(box, share * width);
    }
    graph.style.height = `${(largest(flame, (box) => (box.node.hidden ? 0 : box.row)) + 1) * rowHeight}px`;
    reset.disabled = target === root;
  }

  for (const box of flame) {
    box.node = html("button", {
      tabindex: -1, "aria-label": `${box.name}, ${amounts(box)}`,
      style: `top:${box.row * rowHeight}px;background:${blend(stops, box.live / box.resident)}`,
    });
    box.node.onfocus = () => select(box);
    box.node.onpointerenter = () => describe(box);
    box.node.onclick = () => {
      select(box);
      zoom(box);
    };
    graph.append(box.node);
  }
  graph.onpointerleave = () => describe(current);
  graph.onkeydown = (event) => {
    const shown = flame.filter((box) => !box.node.hidden);
    const row = shown.filter((box) => box.row === current.row);
    const targets = {
      ArrowUp: current.parent, ArrowDown: shown.find((box) => box.parent === current),
      ArrowLeft: row[row.indexOf(current) - 1], ArrowRight: row[row.indexOf(current) + 1],
    };
    if (event.key === "Escape") zoom(root);
    if (!(event.key in targets)) return;
    event.preventDefault();
    targets[event.key]?.node.focus();
  };
  reset.onclick = () => {
    zoom(root);
    root.node.focus();
  };
  select(root);
  return section("flame", "Flame graph",
    "Callers are above what they call, and width is resident memory. Click a box to zoom in, or " +
      "use the arrow keys, Enter and Escape.",
    html("div", { class: "controls" }, reset, readout),
    fill(drawing(() => zoom(zoomed), { class: "window" }), {}, [graph]),
    legend([], scale("pinned", [0, 0.25, 0.5, 0.75, 1].map((share) => blend(stops, share)), "live")));
}

// The timeline

function drawTimeline(node, width) {
  const { snapshots } = report;
  const [height, left, top, bottom] = [230, 72, 10, 205];
  const peak = largest(snapshots, (shot) => Math.max(shot.rss, shot.heap));
  const step = 2 ** Math.ceil(Math.log2(Math.max(peak, 5) / 5));
  const steps = Math.max(Math.ceil(peak / step), 1);
  const elapsed = (i) => snapshots[i].time_ms - snapshots[0].time_ms;
  const whole = elapsed(snapshots.length - 1);
  const x = (i) => left + (width - left - 6) * (whole ? elapsed(i) / whole : i / (snapshots.length - 1));
  const y = (bytes) => bottom - ((bottom - top) * bytes) / (step * steps);
  const curve = (measure) => snapshots.map((shot, i) => `${x(i)},${y(measure(shot))}`);
  const below = (part) => (shot) => parts.slice(0, part).reduce((sum, { name }) => sum + shot[name], 0);

  const grid = Array.from({ length: steps + 1 }, (_, i) => svg("g", {},
    svg("line", { x1: left, x2: width, y1: y(i * step), y2: y(i * step), stroke: "var(--rule)" }),
    svg("text", { x: left - 8, y: y(i * step) + 4, "text-anchor": "end" }, size(i * step))));
  const areas = parts.map(({ name }, part) => svg("polygon", {
    points: [...curve(below(part + 1)), ...curve(below(part)).reverse()].join(" "),
    fill: paint(name),
  }));
  const points = snapshots.map(({ rss, reason }, i) =>
    svg("circle", { cx: x(i), cy: y(rss), r: i === report.focus ? 5 : 2.5, fill: "var(--ink)" },
      svg("title", {}, `${duration(elapsed(i))}, ${reason}: RSS ${size(rss)}`)));
  const rss = svg("polyline",
    { points: curve((shot) => shot.rss).join(" "), fill: "none", stroke: "var(--ink)" });
  node.replaceChildren(svg("svg", { width, height, role: "img", "aria-label": "RSS over time" },
    grid, areas, rss, points, svg("text", { x: left, y: height - 6 }, "0 s"),
    svg("text", { x: width, y: height - 6, "text-anchor": "end" }, duration(whole))));
}

function timeline() {
  return report.snapshots.length > 1 && section("timeline", "RSS over time",
    `From ${report.snapshots.length} snapshots. The large dot is the one that this page describes.`,
    drawing(drawTimeline),
    legend([["var(--ink)", "RSS"], ...parts.map(({ name }) => [paint(name), name])]));
}

// Other tables

function classes() {
  if (!report.classes.length) return null;
  const whole = largest(report.classes, (row) => row.live + row.pinned + row.cached);
  return section("classes", "Size classes", "The most resident come first.",
    table(["Block size", "Blocks", "Live", "Pinned", "Cached", ""], report.classes,
      ({ size: blockSize, blocks, live, pinned, cached }) => [
        blockSize ? `${count(blockSize)} B` : "large", count(blocks), size(live), size(pinned),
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

function otherProcesses() {
  const others = report.other_processes;
  const whole = largest(others, (row) => row.heap);
  return others.length > 0 && section("others", "Other processes", "Give --pid for a report of one.",
    table(["Command and last file", "Process", "Snapshots", "Largest heap", ""], others, (row) => [
      [html("code", {}, row.command), note(row.file)], `${row.pid}`, count(row.snapshots),
      size(row.heap), bar({ live: row.heap }, whole)]));
}

document.title = `Tarn heap report: ${report.command}`;
const [grew, shrank] = growth();
fill(document.querySelector("main"), {}, [
  header(), warnings(), grew, report.growth && timeline(), breakdown(), lines(), flameGraph(),
  heapMap(), !report.growth && timeline(), shrank,
  html("div", { class: "pair" }, classes(), owners()), otherProcesses(),
]);
const redraw = () => drawings.forEach((draw) => draw());
redraw();
new ResizeObserver(redraw).observe(document.querySelector("main"));
