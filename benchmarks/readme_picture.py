"""Save the top of a model's report as docs/report.png: python -m benchmarks.readme_picture [MODEL]"""

import io
import sys
import tempfile
from pathlib import Path

from PIL import Image

import mofkit
from benchmarks.rigs.browser import page

model = sys.argv[1] if len(sys.argv) > 1 else "qmof-bandgap"
with tempfile.TemporaryDirectory() as scratch, page() as tab:
    tab.goto(mofkit.report(model, out=Path(scratch) / "report.html").as_uri())
    chapter = tab.locator("article", has=tab.locator(".headlines li")).first
    top, plots = chapter.bounding_box(), chapter.locator("section:has(svg)").first.bounding_box()
    area = {"x": 0, "y": top["y"] + 8, "width": 1100, "height": plots["y"] + plots["height"] + 16 - top["y"]}
    picture = Image.open(io.BytesIO(tab.screenshot(clip=area, full_page=True))).convert("RGB")
picture.quantize(256).save(Path(__file__).parents[1] / "docs/report.png", optimize=True)
