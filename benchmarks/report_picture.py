"""Photographs the first screen of a run's report, for the README."""

import argparse
import shutil
from io import BytesIO
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).parent.parent / "docs" / "figures" / "report.png"
WIDTH, SCALE, COLOURS = 920, 1.5, 128


def first_screen(report: Path, chromium: str) -> Image.Image:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": WIDTH, "height": 800}, device_scale_factor=SCALE
        )
        page.goto(report.resolve().as_uri())
        height = page.evaluate("document.querySelector('h2').offsetTop") - 20
        shot = page.screenshot(
            full_page=True, clip={"x": 0, "y": 0, "width": WIDTH, "height": height}
        )
    return Image.open(BytesIO(shot)).convert("RGB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a run folder")
    parser.add_argument("--out", type=Path, default=PICTURE)
    options = parser.parse_args()
    report, chromium = options.folder / "share" / "report.html", shutil.which("chromium")
    if not report.is_file():
        parser.error(f"{report} is missing. Give the folder of a finished run.")
    if chromium is None:
        parser.error("chromium is not on the PATH. Install it.")
    first_screen(report, chromium).quantize(COLOURS).save(options.out, optimize=True)
    print(f"{options.out}: {options.out.stat().st_size // 1000} KB")


if __name__ == "__main__":
    main()
