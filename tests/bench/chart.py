"""Draws the main table as an SVG bar chart, with two bars for each workload."""

from html import escape

from report import compute_mean_speedup, format_seconds, get_engine_title
from targets import MAIN_TARGET, Result

# There is no background, and each colour has a contrast of about 4 with both white and black.
TEXT_COLOUR, SHERD_COLOUR, PEER_COLOUR = "#757b85", "#d4581c", "#757b85"
WIDTH, TOP, ROW_HEIGHT, BAR_HEIGHT = 760, 64, 34, 12
BARS_LEFT, BARS_WIDTH = 148, 436


def draw_text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(content)}</text>'


def draw_bar(y: float, width: float, label: str, colour: str, opacity: float) -> list[str]:
    box = f'x="{BARS_LEFT}" y="{y}" width="{width:.1f}" height="{BAR_HEIGHT}" rx="2"'
    return [
        f'<rect {box} fill="{colour}" fill-opacity="{opacity}"/>',
        draw_text(
            BARS_LEFT + width + 6, y + BAR_HEIGHT - 2, label, f'font-size="12" fill="{colour}"'
        ),
    ]


def draw_chart(results: dict[str, Result], size: str, machine: str) -> str:
    max_seconds = max(
        r[engine].seconds
        for r in results.values()
        for engine in ("sherd", MAIN_TARGET.get_baseline(r))
    )
    scale = BARS_WIDTH / max_seconds
    bottom = TOP + ROW_HEIGHT * len(results)
    heading = f"sherd against the fastest peer, on inputs of {size}"
    right = 'text-anchor="end"'
    strong = f'{right} font-weight="bold" fill="{SHERD_COLOUR}"'
    shapes = [
        f"<title>{escape(heading)}</title>",
        draw_text(8, 22, heading, 'font-size="17" font-weight="bold"'),
        draw_text(BARS_LEFT, TOP - 12, "Seconds; shorter is better"),
        draw_text(WIDTH - 8, TOP - 12, "Speed-up", right),
    ]
    for index, (name, result) in enumerate(results.items()):
        y = TOP + ROW_HEIGHT * index
        peer = MAIN_TARGET.get_baseline(result)
        sherd_run, peer_run = result["sherd"], result[peer]
        shapes += [
            draw_text(BARS_LEFT - 10, y + BAR_HEIGHT + 5, name, right),
            *draw_bar(
                y, sherd_run.seconds * scale, f"{format_seconds(sherd_run)} sherd", SHERD_COLOUR, 1
            ),
            *draw_bar(
                y + BAR_HEIGHT + 2,
                peer_run.seconds * scale,
                f"{format_seconds(peer_run)} {get_engine_title(peer)}",
                PEER_COLOUR,
                0.6,
            ),
            draw_text(
                WIDTH - 8, y + BAR_HEIGHT + 5, f"{MAIN_TARGET.get_ratio(result):.1f}x", strong
            ),
        ]
    shapes += [
        draw_text(
            WIDTH - 8,
            bottom + 14,
            f"Geometric mean {compute_mean_speedup(results.values()):.1f}x",
            strong,
        ),
        draw_text(8, bottom + 14, machine, 'font-size="12"'),
    ]
    height = bottom + 26
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" '
        f'fill="{TEXT_COLOUR}">\n' + "\n".join(shapes) + "\n</svg>\n"
    )
