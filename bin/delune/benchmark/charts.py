"""The report's charts, as inline SVG. The page's style sheet gives them their fonts and greys."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import ceil, floor, log10
from xml.etree import ElementTree

import leather

Point = tuple[float, float]

COLOURS = {"SNP": "#1f6fb2", "Indel": "#d9730d", "Insertion": "#1b8a6b", "Deletion": "#8e5bb5", "LowQual": "#a7b0ba"}
COLOURS |= {"Training": COLOURS["SNP"], "Validation": COLOURS["Indel"]}
_WIDTH, _HEIGHT = 520, 320
_BINS = 40
_LONGEST_INDEL = 20


def quantile(histogram: Mapping[int, int], share: float) -> int:
    """The least value with `share` of the total at or below it."""
    left = share * sum(histogram.values())
    for value in sorted(histogram):
        if (left := left - histogram[value]) <= 0:
            return value
    return 0


def distribution(histogram: Mapping[int, int], name: str, grey_below: float = 0) -> str:
    """Whole numbers from 0 up. The last column takes in the highest half a percent."""
    top = max(10, quantile(histogram, 0.995))
    width = int(_round_step(max(1, top / _BINS)))
    last = top // width * width
    bins = dict.fromkeys(range(0, last + 1, width), 0)
    for value, count in histogram.items():
        bins[min(value // width * width, last)] += count
    labels = {value: f"{value:,}" for value in range(0, last + 1, int(_round_step(last / 6)))}
    if max(histogram) >= last + width:
        labels = {value: text for value, text in labels.items() if value < 0.9 * last} | {last: f"≥{last:,}"}
    colours = [COLOURS["LowQual" if value + width <= grey_below else "SNP"] for value in bins]
    return _columns(bins, labels, colours, name, "Records")


def indel_lengths(histogram: Mapping[int, int]) -> str:
    clipped: Counter[int] = Counter()
    for length, count in histogram.items():
        clipped[max(-_LONGEST_INDEL, min(length, _LONGEST_INDEL))] += count
    bins = {length: clipped[length] for length in range(-_LONGEST_INDEL, _LONGEST_INDEL + 1)}
    labels = {length: f"{length:+}" if length else "0" for length in list(bins)[::5]}
    labels |= {-_LONGEST_INDEL: f"≤-{_LONGEST_INDEL}", _LONGEST_INDEL: f"≥{_LONGEST_INDEL}"}
    colours = [COLOURS["Deletion" if length < 0 else "Insertion"] for length in bins]
    return _columns(bins, labels, colours, "Change in length (bases)", "Alleles")


def _columns(bins: dict[int, int], labels: dict[int, str], colours: list[str], across: str, up: str) -> str:
    chart = leather.Chart()
    chart.add_columns([(str(value), count) for value, count in bins.items()], fill_color=lambda bar: colours[bar.i])
    chart.add_x_axis([str(value) for value in labels], lambda value, *_: labels[int(value)], across)
    ticks = _ticks(0, max(4, *bins.values()))
    chart.set_y_scale(_Scale(ticks))
    chart.add_y_axis(ticks, lambda value, *_: f"{value:,.0f}", up)
    return _svg(chart, f"{up} by {across}")


def precision_recall(curves: Mapping[str, Sequence[Point]], dots: Mapping[str, Sequence[Point]]) -> str:
    """The axes close in on the dots, which are the passing calls. A curve is drawn where it lies within them."""
    points = [point for each in dots.values() for point in each]
    across, up = (_share_ticks(min(point[axis] for point in points), 2) for axis in (0, 1))
    shown = {name: _from_recall(curve, across[0], up[0]) for name, curve in curves.items()}
    return _svg(_lines(shown, dots, across, up, "Recall", "Precision"), "Precision against recall")


def _from_recall(curve: Sequence[Point], left: float, bottom: float) -> list[Point]:
    """A curve of falling recall, up to where it crosses the left edge."""
    inside = [point for point in curve if point[0] >= left]
    if 0 < len(inside) < len(curve):
        (x0, y0), (x1, y1) = inside[-1], curve[len(inside)]
        inside.append((left, y0 + (y1 - y0) * (x0 - left) / (x0 - x1)))
    return [point for point in inside if point[1] >= bottom]


def f1_by_depth(series: Mapping[str, Sequence[Point]]) -> str:
    points = [point for each in series.values() for point in each]
    across, up = _ticks(0, max(depth for depth, _ in points)), _share_ticks(min(f1 for _, f1 in points), 1.1)
    return _svg(_lines(series, series, across, up, "Depth", "F1"), "F1 against depth")


def loss_by_epoch(series: Mapping[str, Sequence[Point]]) -> str:
    points = [point for each in series.values() for point in each]
    across, up = _ticks(0, max(4, *(epoch for epoch, _ in points))), _ticks(0, max(1e-4, *(loss for _, loss in points)))
    return _svg(_lines(series, series, across, up, "Epoch", "Loss"), "Loss against epoch")


def _lines(
    lines: Mapping[str, Sequence[Point]],
    dots: Mapping[str, Sequence[Point]],
    across: list[float],
    up: list[float],
    *names: str,
) -> leather.Chart:
    chart = leather.Chart()
    for name in filter(lines.get, lines):
        chart.add_line(lines[name], stroke_color=COLOURS[name])
    for name in filter(dots.get, dots):
        chart.add_dots(dots[name], fill_color=COLOURS[name], radius=4.5)
    chart.set_x_scale(_Scale(across))
    chart.set_y_scale(_Scale(up))
    chart.add_x_axis(across, lambda value, *_: f"{value:g}", names[0])
    chart.add_y_axis(up, lambda value, *_: f"{value:g}", names[1])
    return chart


class _Scale(leather.Scale):
    """Linear from the first tick to the last. Leather's own would move the ends, to a precision above 1."""

    def __init__(self, ticks: list[float]) -> None:
        self.low, self.high = ticks[0], ticks[-1]

    def contains(self, value: float) -> bool:
        return self.low <= value <= self.high

    def project(self, value: float, start: float, end: float) -> float:
        return round(start + (end - start) * (value - self.low) / (self.high - self.low), 1)


def _round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, 20 and so on that is no less."""
    power = 10 ** floor(log10(least))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= least)


def _ticks(low: float, high: float) -> list[float]:
    step = _round_step((high - low) / 6)
    return [round(step * each, 9) for each in range(floor(low / step), ceil(round(high / step, 9)) + 1)]


def _share_ticks(lowest: float, room: float) -> list[float]:
    """Up to 1, from `room` times as far below it as the lowest value is."""
    return _ticks(max(0, 1 - max(0.01, room * (1 - lowest))), 1)


def _svg(chart: leather.Chart, label: str) -> str:
    # The page has its own legends, in which a line and its dots are one entry.
    leather.theme.legend_font_char_height = leather.theme.legend_gap = 0
    leather.theme.margin, leather.theme.axis_title_gap = 0.02, 18
    drawing = chart.to_svg_group(_WIDTH, _HEIGHT)
    drawing[1][0].clear()  # The legend.
    for title in drawing.iterfind(".//g[@class='axis bottom']/text"):
        title.set("dy", "0")
    svg = ElementTree.Element(
        "svg", {"viewBox": f"0 0 {_WIDTH + 10} {_HEIGHT - 15}", "role": "img", "aria-label": label}
    )
    svg.append(drawing[1])  # Without its background.
    return ElementTree.tostring(svg, encoding="unicode")
