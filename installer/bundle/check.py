"""Run the main job with a built or installed Dubito, from elsewhere and with no Python on the path.

    python installer/bundle/check.py dist/Dubito/dubito DATA

DATA holds `formats`, with a file of each codec, `nuclei/train` and `ihc-ki67/full`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path


class Trial:
    def __init__(self, program: Path, scratch: Path) -> None:
        self._program, self._scratch = program, scratch
        kept = {name: os.environ[name] for name in ("DISPLAY", "SYSTEMROOT") if name in os.environ}
        self._environment = kept | {"PATH": "", "HOME": str(scratch), "DUBITO_HOME": str(scratch)}

    def run(self, *words: object, makes: str = "") -> str:
        command = [str(self._program), *map(str, words)]
        ran = subprocess.run(
            command, cwd=self._scratch, env=self._environment, capture_output=True, text=True
        )
        log = self._scratch / "dubito.log"
        if ran.returncode or log.exists() or not (self._scratch / makes).exists():
            details = log.read_text("utf-8") if log.exists() else ""
            sys.exit(f"FAILED: {' '.join(command[1:4])}\n{ran.stdout}{ran.stderr}{details}")
        print(f"ok  {words[0]:<10}{ran.stdout.strip().split(chr(10))[0][:100]}", flush=True)
        return ran.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--backbone", type=Path, help="a pretrained network's folder, to try too")
    options = parser.parse_args()
    data = options.data.resolve()
    images = sorted((data / "nuclei/train/images").iterdir())[:16]
    with tempfile.TemporaryDirectory() as scratch:
        run = Trial(options.program.absolute(), Path(scratch)).run
        run("doctor")
        run("new", "formats", "--classes", "thing")
        folders = [data / "formats" / name for name in ("wsi", "dicom", "microscopy", "photo")]
        run("add", "formats", *folders)
        # Packing decodes every tile and frame of them all.
        run("pack", "formats", "--out", "packed", makes="packed.dubito")
        run("unpack", "packed.dubito", "--out", "again")
        print(f"    {len(list(Path(scratch, 'again/images').iterdir()))} images were decoded")

        run("new", "study", "--preset", "nuclei")
        run("add", "study", *images[:4], "--split", "train")
        run("add", "study", *images[4:], "--split", "audit")
        run("import", "study", *(data / "nuclei/train/masks" / image.name for image in images))
        run("learn", "study", "--seconds", 5)
        if (dice := json.loads(run("evaluate", "study", "--json"))["dice"]) < 0.7:
            sys.exit(f"FAILED: its Dice is only {dice}")
        for name in ("report.pdf", "report.html"):
            run("report", "study", "--out", name, makes=name)
        run("predict", "study", images[0], "--out", "predicted", makes="predicted/predictions.csv")
        run("simulate", "study", "--labels", 4, "--steps", 5, "--seeds", 1, "--out", "curves")
        run("add", "study", data / "formats/dicom/ct-signed-rescale.dcm")
        run("export", "study", "--format", "coco", "--out", "out")
        run("export", "study", "--format", "dicom-seg", "--predictions", "--out", "out")

        run("new", "cases", "--preset", "ihc-nuclei")
        run("add", "cases", min((data / "ihc-ki67/full/images").iterdir()))
        run("export", "cases", "--format", "reports", "--out", "cases-out")
        if options.backbone:
            rows = [f"{image.name},{'ab'[k % 2]}" for k, image in enumerate(images)]
            Path(scratch, "labels.csv").write_text("\n".join(["file,label", *rows]))
            run(
                "new",
                "whole",
                "--task",
                "classify",
                "--classes",
                "a,b",
                "--backbone",
                options.backbone.resolve(),
            )
            run("add", "whole", *images)
            run("import", "whole", "labels.csv")
            run("learn", "whole", "--seconds", 2)
        for name in ("ihc", "xray", "ki67", "slide", "colon", "fundus", "dicom"):
            picture = f"{name}.png"
            run("demo", name, "--samples", data, "--screenshot", picture, makes=picture)


if __name__ == "__main__":
    main()
