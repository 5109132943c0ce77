"""Drawing a saved run again."""

import os

from kanbench.report import page, plots
from kanbench.report.results import SavedRun


def redraw(folder: str | os.PathLike[str]) -> None:
    """Replace the plots and the page, and change no other file."""
    for case in SavedRun(folder).cases:
        for fit in case.fits.values():
            plots.write_plots(fit.folder)
    page.write_report(folder)
