"""Draws ratios as a self-contained SVG bar chart."""

import math
from dataclasses import dataclass
from html import escape

# The Okabe-Ito palette, whose colors color-blind readers can distinguish.
COLORS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999"]

# Dimensions in pixels.
BAR_HEIGHT = 14
ROW_GAP = 8
TOP_MARGIN = 78
PLOT_WIDTH = 480
RIGHT_MARGIN = 110
CHARACTER_WIDTH = 7


@dataclass
class Bar:
    ratio: float | None  # If None, only the label is drawn.
    label: str


def render_text(x: float, y: float, content: str, attributes: str = "") -> str:
    printable = "".join(c if c.isprintable() else "?" for c in content)
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(printable)}</text>'


def render_chart(title: str, series: list[str], rows: dict[str, list[Bar]]) -> str:
    """Returns the SVG. Each row has one bar per series, drawn from 1 on a logarithmic axis."""
    exponents = [math.log2(bar.ratio) for bars in rows.values() for bar in bars if bar.ratio]
    min_exponent = math.floor(min([0.0, *exponents]))
    max_exponent = math.ceil(max([1.0, *exponents]))
    left = CHARACTER_WIDTH * max(map(len, rows)) + 24
    bottom = TOP_MARGIN + len(rows) * (BAR_HEIGHT * len(series) + ROW_GAP)

    def get_x(exponent: float) -> float:
        return left + PLOT_WIDTH * (exponent - min_exponent) / (max_exponent - min_exponent)

    elements = [render_text(12, 22, title, 'font-size="15" font-weight="bold"')]
    x = 12
    for index, name in enumerate(series):
        color = COLORS[index % len(COLORS)]
        elements += [f'<rect x="{x}" y="34" width="11" height="11" fill="{color}"/>',
                     render_text(x + 16, 44, name)]
        x += 36 + CHARACTER_WIDTH * len(name)
    for exponent in range(min_exponent, max_exponent + 1):
        tick_label = f"{2**exponent}x" if exponent >= 0 else f"1/{2**-exponent}"
        elements += [f'<path d="M{get_x(exponent):.0f} {TOP_MARGIN - 6}V{bottom}" '
                     f'stroke="{"#ddd" if exponent else "#555"}"/>',
                     render_text(get_x(exponent), TOP_MARGIN - 11, tick_label,
                                 'text-anchor="middle" fill="#555"')]
    y = TOP_MARGIN
    for name, bars in rows.items():
        label_y = y + BAR_HEIGHT * len(bars) / 2 + 4
        elements.append(render_text(left - 12, label_y, name, 'text-anchor="end"'))
        for index, bar in enumerate(bars):
            start, end = sorted([get_x(0), get_x(math.log2(bar.ratio or 1))])
            if bar.ratio:
                elements.append(f'<rect x="{start:.0f}" y="{y}" width="{max(end - start, 2):.0f}" '
                                f'height="{BAR_HEIGHT - 2}" fill="{COLORS[index % len(COLORS)]}"/>')
            elements.append(render_text(end + 6, y + 10, bar.label, 'font-size="11"'))
            y += BAR_HEIGHT
        y += ROW_GAP
    width = max(left + PLOT_WIDTH + RIGHT_MARGIN, x, 24 + 9 * len(title))
    return (f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 8}" '
            'font-family="sans-serif" font-size="12">\n'
            '<rect width="100%" height="100%" fill="white"/>\n'
            + "\n".join(elements) + "\n</svg>\n")
