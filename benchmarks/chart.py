"""One bar chart: how many times less CPU spanmask takes than each peer."""

from html import escape

_LABELS, _BARS, _ROW = 290, 360, 28


def svg(ratios: dict[str, float]) -> str:
    scale, height = _BARS / max(ratios.values()), _ROW * len(ratios) + 50
    shapes = [
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="12" y="24" font-weight="bold">The peer\'s CPU time, divided by spanmask\'s</text>',
    ]
    for row, (label, ratio) in enumerate(ratios.items()):
        top, colour = 40 + row * _ROW, "#3b6ea5" if label.startswith("Presidio") else "#c77d2e"
        shapes += [
            f'<text x="{_LABELS - 8}" y="{top + 15}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{_LABELS}" y="{top}" width="{ratio * scale:.0f}" height="20" fill="{colour}"/>',
            f'<text x="{_LABELS + ratio * scale + 6:.0f}" y="{top + 15}">{ratio:.1f}×</text>',
        ]
    size = f'width="{_LABELS + _BARS + 70}" height="{height}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, *shapes, "</svg>\n"])
