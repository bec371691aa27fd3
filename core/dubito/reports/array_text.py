"""The cores of a microarray in words and rows."""

from dubito.quantify.microarray.cores import grid_shape
from dubito.quantify.microarray.layout import ArrayLayout
from dubito.quantify.microarray.naming import in_order
from dubito.study.cases.slides import Slide


def summary(layout: ArrayLayout) -> str:
    rows, columns = grid_shape(layout.cores)
    present = [core for core in layout.cores if not core.is_missing]
    patients = {layout.donors[core.name].patient for core in present} - {""}
    counts = {
        f"in a grid of {rows} × {columns}": sum(core.place is not None for core in present),
        "missing": len(layout.cores) - len(present),
        "outside the grid": sum(core.place is None for core in present),
    }
    parts = [f"{count:,} {words}" for words, count in counts.items() if count]
    return f"Cores: {', '.join(parts) or 'none'}." + (
        f" Patients: {len(patients):,}." if patients else ""
    )


def core_rows(whole: Slide, layout: ArrayLayout) -> list[dict[str, object]]:
    """In the order of their names. Rows and columns count from 1 at the image's top left."""
    return [
        {
            "file": whole.image.name,
            "frame": whole.frame + 1,
            "core": core.name,
            "row": core.place and core.place[0] + 1,
            "column": core.place and core.place[1] + 1,
            "x": core.x,
            "y": core.y,
            "radius": core.radius,
            "missing": core.is_missing,
            "patient": (donor := layout.donors[core.name]).patient,
            "marker": donor.marker or whole.marker,
            "doubt": core.doubt,
        }
        for core in in_order(layout.cores)
    ]
