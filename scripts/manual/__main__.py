"""Renews the outputs and plots that the manual shows: `make docs`, or with pages as arguments."""

import sys
import tempfile
from pathlib import Path

from PIL import Image

from kanbench.files import write_text
from scripts.manual.pages import ROOT, pages_to_run
from scripts.manual.running import Reader

_COLOURS = 64  # keeps a plot to about 10 kB


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        reader = Reader(Path(folder))
        for page in [Path(name).resolve() for name in sys.argv[1:]] or pages_to_run():
            print(page.relative_to(ROOT))
            result = reader.follow(page)
            write_text(page, result.text)
            for image, source in result.plots.items():
                pixels = Image.open(source).convert("RGB")
                pixels.quantize(_COLOURS, dither=Image.Dither.NONE).save(image, optimize=True)


if __name__ == "__main__":
    main()
