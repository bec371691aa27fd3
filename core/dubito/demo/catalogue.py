"""The demos that there are."""

from dataclasses import dataclass, field

from dubito.errors import DubitoError
from dubito.text import folded


@dataclass(frozen=True)
class Demo:
    title: str
    class_name: str
    package: str = ""
    pictures: dict[str, str] = field(default_factory=dict)
    """Each one's name in the study, and its place in the package. With none, it is generated."""
    field_side: int | None = None
    preset: str | None = None
    first_fields: tuple[int, ...] = ()
    """They plainly show both the class and the rest, and so are the ones to begin with."""


DEFAULT_DEMO = "ki67"
DEMOS = {
    DEFAULT_DEMO: Demo(
        "Synthetic Ki-67 slide", "Tumour nucleus", field_side=160, preset="ihc-nuclei"
    ),
    "colon": Demo(
        "Colon IHC",
        "Stained epithelium",
        "skimage",
        {"Colon IHC.png": "data/ihc.png"},
        field_side=128,
        first_fields=(4, 11, 9),
    ),
    "fundus": Demo(
        "Retinal vessels",
        "Vessel",
        "skimage",
        {"Fundus.jpg": "data/retina.jpg"},
        field_side=353,
        preset="vessels",
        first_fields=(5, 6, 10),
    ),
    "dicom": Demo(
        "CT and MR slices",
        "Bone",
        "pydicom",
        {
            "Head CT.dcm": "data/test_files/J2K_pixelrep_mismatch.dcm",
            "Spine CT.dcm": "data/test_files/CT_small.dcm",
            "Abdominal MR.dcm": "data/test_files/examples_overlay.dcm",
        },
        first_fields=(1, 2),
    ),
}


def demo_key(written: str) -> str:
    if (key := folded(written).replace("-", "")) not in DEMOS:
        raise DubitoError(f"There is no demo “{written}”. There are: {', '.join(DEMOS)}.")
    return key
