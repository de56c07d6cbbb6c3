"""Prints the README's chart, from the tables of docs/performance.md: python scripts/speed_chart.py > docs/speed.svg"""

import re
from pathlib import Path

# Each group has its colour, and its bars: a label, the heading above the table, the row's start and the column's title.
GROUPS = {
    "Training in fp32, against tuned PyTorch": (
        "#0072b2",
        [
            ("ResNet-50", "Against PyTorch", "`resnet50_v1.5`", "Zen 3"),
            ("VGG16", "Against PyTorch", "`vgg16`", "Zen 3"),
            ("EfficientNet-B0", "Recent models", "`efficientnet_b0`", "Ratio"),
            ("ViT-S", "Recent models", "`vit_small", "Ratio"),
        ],
    ),
    "Inference at batch 32, against the faster of OpenVINO and ONNX Runtime": (
        "#009e73",
        [
            ("ResNet-50, fp32", "In fp32", "`resnet50_torch`", "Ratio at batch 32"),
            ("ResNet-50, int8", "In int8", "`resnet50_torch`", "Ratio at batch 32"),
            ("MobileNetV2, fp32", "In fp32", "`mobilenetv2_100`", "Ratio at batch 32"),
            ("MobileNetV2, int8", "In int8", "`mobilenetv2_100`", "Ratio at batch 32"),
        ],
    ),
}
FONT = 'font-family="sans-serif" font-size="13"'
LEFT, UNIT, ROW = 150, 105, 20  # In pixels.


def ratio_in(page: str, heading: str, row: str, column: str) -> float:
    lines = page.split(f"# {heading}\n")[1].splitlines()
    titles, *rows = ([cell.strip() for cell in line.split("|")[1:]] for line in lines if line.startswith("|"))
    cells = next(cells for cells in rows if cells[0].startswith(row))
    return float(re.findall(r"[\d.]+", cells[titles.index(column)])[0])


def chart(page: str) -> str:
    parts, y = (
        ['<text x="12" y="22" font-size="15" font-weight="bold">Speed over the peer, on 2 Zen 3 cores</text>'],
        28,
    )
    for title, (colour, bars) in GROUPS.items():
        y += ROW + 4
        parts.append(f'<text x="12" y="{y - 4}" font-weight="bold">{title}</text>')
        for label, *place in bars:
            ratio = ratio_in(page, *place)
            width = round(UNIT * ratio)
            parts += [
                f'<text x="{LEFT - 8}" y="{y + 14}" text-anchor="end">{label}</text>',
                f'<rect x="{LEFT}" y="{y + 3}" width="{width}" height="14" fill="{colour}"/>',
                f'<path d="M{LEFT + UNIT} {y}v{ROW}" stroke="#000" stroke-dasharray="3 2"/>',
                f'<text x="{LEFT + max(width, UNIT) + 6}" y="{y + 14}">{ratio:.2f}x</text>',
            ]
            y += ROW
    parts.append(f'<path d="M{LEFT} {y + 4}h{4.5 * UNIT}" stroke="#57606a"/>')
    for tick, text in enumerate(["0", "1x, the peer", "2x", "3x", "4x"]):
        parts.append(f'<text x="{LEFT + tick * UNIT}" y="{y + 20}" text-anchor="middle">{text}</text>')
    start = f'<svg xmlns="http://www.w3.org/2000/svg" width="660" height="{y + 30}" {FONT}>'
    return "\n".join([start, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])


if __name__ == "__main__":
    print(chart((Path(__file__).parents[1] / "docs/performance.md").read_text()), end="")
