"""Draws the results as SVG. There is no background, and every colour reads on light and dark."""

import math
from html import escape

from results import Comparison, Figure, Survival, Trace, mean_ratios, mean_survival, ratios

WIDTH = 860
INK = "#7a838d"
COLOURS = ("#1f8fe5", "#9a8f80", "#e8832a", "#2aa876", "#c765c9", "#d9534f", "#b3a100")
# Shapes tell the allocators apart where colour does not.
SHAPES = (
    "M-1-5h2v10h-2z",
    "M-3.2-3.2h6.4v6.4h-6.4z",
    "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "M0-4.6L4.4 3.4h-8.8z",
    "M0-4.8L4.8 0L0 4.8L-4.8 0z",
)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


class Canvas:
    def __init__(self, title: str) -> None:
        self.parts = [f"<title>{escape(title)}</title>"]

    def text(
        self, x: float, y: float, words: str, anchor: str = "start", bold: bool = False
    ) -> None:
        """`y` is the middle of the line."""
        weight = ' font-weight="bold"' if bold else ""
        place = f'x="{x:.1f}" y="{y + 4.5:.1f}" text-anchor="{anchor}"'
        self.parts.append(f"<text {place}{weight}>{escape(words)}</text>")

    def line(self, points: list[tuple[float, float]], stroke: str, width: float) -> None:
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        style = f'fill="none" stroke="{stroke}" stroke-width="{width}" stroke-linejoin="round"'
        self.parts.append(f'<polyline points="{path}" {style}/>')

    def rule(self, x1: float, y1: float, x2: float, y2: float) -> None:
        self.line([(x1, y1), (x2, y2)], INK, 0.25)

    def area(self, points: list[tuple[float, float]]) -> None:
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self.parts.append(f'<polygon points="{path}" opacity="0.3"/>')

    def marker(self, x: float, y: float, index: int, hollow: bool = False) -> None:
        paint = f'fill="none" stroke="{colour(index)}"' if hollow else f'fill="{colour(index)}"'
        place = f'transform="translate({x:.1f} {y:.1f})"'
        self.parts.append(f'<path d="{SHAPES[index % len(SHAPES)]}" {place} {paint}/>')

    def finish(self, height: float) -> str:
        size = f'width="{WIDTH}" height="{height:.0f}" viewBox="0 0 {WIDTH} {height:.0f}"'
        font = f'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}"'
        opening = f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} {font}>'
        return "\n".join([opening, *self.parts, "</svg>\n"])


PANEL, LINE = 340, 22
PANELS: tuple[tuple[Figure, str, int], ...] = (
    ("seconds", "Time", 110),
    ("peak_mib", "Peak RSS", 495),
)


def draw_means(canvas: Canvas, results: Comparison, top: float) -> float:
    """Bars of the geometric means, which are the legend too. Returns where they end."""
    names, rows = results["allocators"], results["rows"]
    for figure, title, left in PANELS:
        canvas.text(left, top, f"{title}, geometric mean of {len(rows)} rows", bold=True)
        means = mean_ratios(rows, figure)
        for i, mean in enumerate(means):
            y, end = top + LINE * (i + 1), left + (PANEL - 45) * mean / max(means)
            canvas.line([(left, y), (end, y)], colour(i), 15)
            canvas.text(end + 6, y, f"{mean:.2f}", bold=i == 0)
    for i, name in enumerate(names):
        canvas.text(84, top + LINE * (i + 1), name, "end", bold=i == 0)
        canvas.marker(96, top + LINE * (i + 1), i)
    return top + LINE * (len(names) + 1)


def draw_rows(canvas: Canvas, results: Comparison, top: float) -> float:
    """A marker for each peer in each row, on a scale of doublings. Returns where they end."""
    least, most, spacing = -2, 3, 17
    rows = results["rows"]
    bottom = top + spacing * (len(rows) + 1)
    for figure, title, left in PANELS:
        canvas.text(left, top, f"{title}, row by row", bold=True)
        doubling = PANEL / (most - least)
        for power in range(least, most + 1):
            x = left + (power - least) * doubling
            stroke, width = (INK, 0.25) if power else (colour(0), 2)
            canvas.line([(x, top + 12), (x, bottom - 6)], stroke, width)
            canvas.text(x, bottom + 4, f"{2.0**power:g}×", "middle")
        for number, row in enumerate(rows, 1):
            y = top + 4 + spacing * number
            canvas.rule(left, y, left + PANEL, y)
            for i, ratio in list(enumerate(ratios(row, figure)))[1:]:
                shown = min(max(math.log2(ratio), least), most)
                canvas.marker(left + (shown - least) * doubling, y, i, shown != math.log2(ratio))
    for number, row in enumerate(rows, 1):
        canvas.text(98, top + 4 + spacing * number, row["name"], "end")
    return bottom + LINE


def comparison_chart(results: Comparison, means_only: bool) -> str:
    subject = results["allocators"][0]
    canvas = Canvas(f"Time and peak RSS of each allocator, relative to {subject}")
    note = f"Relative to {subject}; lower is better."
    y = draw_means(canvas, results, 14)
    if not means_only:
        y = draw_rows(canvas, results, y + 14) + 6
        note += f" Left of the blue line, a peer beats {subject}. Hollow marks lie off the scale."
    canvas.text(PANELS[0][2], y + 4, note)
    return canvas.finish(y + 20)


def survival_chart(results: Survival) -> str:
    """A group of bars for the mean and for each program, all to one scale."""
    columns, bar, top = 3, 15, 44
    names, rows = results["allocators"], results["rows"]
    title = "MiB held after a task has freed all but a few results; lower is better"
    canvas = Canvas(title)
    canvas.text(10, 14, title, bold=True)
    groups = [(f"Geometric mean of {len(rows)} programs", mean_survival(rows)["held_mib"])]
    groups += [(row["name"], row["held_mib"]) for row in rows]
    width, height = WIDTH / columns, bar * len(names) + 32
    scale = (width - 115) / max(max(held) for _, held in groups)
    for number, (label, held) in enumerate(groups):
        left, y = 78 + width * (number % columns), top + height * (number // columns)
        canvas.text(left, y - 2, label, bold=True)
        for i, (name, mib) in enumerate(zip(names, held, strict=True)):
            y += bar
            canvas.text(left - 6, y, name, "end", bold=i == 0)
            canvas.line([(left, y), (left + mib * scale, y)], colour(i), bar - 3)
            canvas.text(left + mib * scale + 5, y, f"{mib:.0f}", bold=i == 0)
    return canvas.finish(top + height * math.ceil(len(groups) / columns) - 14)


def soak_chart(traces: list[Trace]) -> str:
    """A strip for each allocator, all to one scale, since the lines would hide each other."""
    left, right, strip, gap = 150, WIDTH - 20, 84, 20
    canvas = Canvas("Resident memory of each allocator during the soak")
    canvas.text(left, 14, "Resident MiB (line) over the bytes in use (shaded)", bold=True)
    minutes = len(traces[0]["live_mib"])
    ceiling = 100 * math.ceil(max(max(trace["resident_mib"]) for trace in traces) / 100)

    def points(samples: list[float], base: float) -> list[tuple[float, float]]:
        return [
            (left + (right - left) * minute / minutes, base - strip * mib / ceiling)
            for minute, mib in enumerate(samples, 1)
        ]

    base = 18
    for i, trace in enumerate(traces):
        base += strip + gap
        canvas.text(10, base - strip / 2, trace["name"], bold=True)
        for mib in (0, ceiling // 2, ceiling):
            y = base - strip * mib / ceiling
            canvas.rule(left, y, right, y)
            canvas.text(left - 6, y, str(mib), "end")
        canvas.area([(left, base), *points(trace["live_mib"], base), (right, base)])
        canvas.line(points(trace["resident_mib"], base), colour(i), 1.8)
    hours = minutes // 60
    for hour in range(0, hours + 1, math.ceil(hours / 12)):
        canvas.text(left + (right - left) * hour / hours, base + 14, str(hour), "middle")
    canvas.text((left + right) / 2, base + 32, "simulated hours", "middle")
    return canvas.finish(base + 46)
