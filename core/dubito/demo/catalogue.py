"""The demos that there are."""

from dataclasses import dataclass, field

from dubito.errors import DubitoError
from dubito.text import folded


@dataclass(frozen=True, kw_only=True)
class Demo:
    title: str
    """Also the name of its folder."""
    about: str
    """A sentence on what it holds."""
    credit: str
    """Whose its images are, and under which licence. It must show wherever they do."""
    classes: tuple[str, ...]
    preset: str | None = None
    sample_sets: tuple[str, ...] = ()
    """The sets of `demo-sources.csv` that it needs. With none, it needs no download."""
    package: str = ""
    pictures: dict[str, str] = field(default_factory=dict)
    """Each one's name in the study, and its place in the package, or its name as published."""
    marker: str | None = None
    """With one, its slides are counted as it is made."""
    field_side: int | None = None
    has_model: bool = True
    """Whether it opens with predictions. If not, the model learns from the first strokes."""
    first_fields: tuple[int, ...] = ()
    """They plainly show both the class and the rest, and so are the ones to begin with."""


DEFAULT_DEMO, XRAY_DEMO = "ihc", "xray"
_CMMI = "Demo image: Center for Microscopy and Molecular Imaging; no known copyright restrictions."
DEMOS = {
    DEFAULT_DEMO: Demo(
        title="Nuclei in an IHC picture",
        about="Colon glands stained for FHL2, with their nuclei outlined and the doubt marked.",
        credit=_CMMI,
        classes=("Nucleus",),
        preset="nuclei",
        package="skimage",
        pictures={"Colon IHC.png": "data/ihc.png"},
        field_side=171,
    ),
    XRAY_DEMO: Demo(
        title="Children’s chest X-rays",
        about="450 radiographs, sorted from doubtful to sure by a model that learns from you.",
        credit="Demo images and physicians’ labels: Kermany et al. 2018; CC BY 4.0; reduced.",
        classes=("Normal", "Pneumonia"),
        preset="radiograph",
        sample_sets=("chest",),
    ),
    "ki67": Demo(
        title="Ki-67 on two scanners",
        about="One Ki-67 field from two scanners, each counted and ready for you to check.",
        credit="Demo images: OpenSlide test data, cropped by P. Bankhead; free to use and share.",
        classes=("Negative", "Positive"),
        preset="ihc-nuclei",
        marker="Ki-67",
        sample_sets=("ki67",),
        pictures={
            "Hamamatsu scanner.ome.tif": "OS-2-ndpi.ome.tif",
            "Olympus scanner.ome.tif": "OS-2-vsi.ome.tif",
        },
    ),
    "slide": Demo(
        title="From a slide to its nuclei",
        about="A small H&E slide to zoom into, and a sharper detail of another.",
        credit="Demo images: OpenSlide test data; the slide CC0, the detail free to use and share.",
        classes=("Nucleus",),
        preset="nuclei",
        sample_sets=("slide", "he"),
        pictures={
            "H&E slide.svs": "cmu-1-small-region.svs",
            "H&E detail.ome.tif": "OS-1-detail.ome.tif",
        },
        first_fields=(10,),
    ),
    "colon": Demo(
        title="Colon IHC",
        about="Paint the stained epithelium of colon glands, and a new model learns it.",
        credit=_CMMI,
        classes=("Stained epithelium",),
        package="skimage",
        pictures={"Colon IHC.png": "data/ihc.png"},
        field_side=128,
        has_model=False,
        first_fields=(4, 11, 9),
    ),
    "fundus": Demo(
        title="Retinal vessels",
        about="Paint a few vessels of a fundus picture, and a new model learns them.",
        credit="Demo image: Mikael Häggström 2014; CC0.",
        classes=("Vessel",),
        preset="vessels",
        package="skimage",
        pictures={"Fundus.jpg": "data/retina.jpg"},
        field_side=353,
        has_model=False,
        first_fields=(5, 6, 10),
    ),
    "dicom": Demo(
        title="CT and MR slices",
        about="Paint the bone in three DICOM slices, and a new model learns it.",
        credit="Demo images: the test files of pydicom.",
        classes=("Bone",),
        package="pydicom",
        pictures={
            "Head CT.dcm": "data/test_files/J2K_pixelrep_mismatch.dcm",
            "Spine CT.dcm": "data/test_files/CT_small.dcm",
            "Abdominal MR.dcm": "data/test_files/examples_overlay.dcm",
        },
        has_model=False,
        first_fields=(1, 2),
    ),
}


def demo_key(written: str) -> str:
    if (key := folded(written).replace("-", "")) not in DEMOS:
        raise DubitoError(f"There is no demo “{written}”. There are: {', '.join(DEMOS)}.")
    return key
