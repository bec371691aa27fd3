"""Run the main job with a built or installed Dubito, from elsewhere and with no Python on the path.

    python installer/bundle/check.py dist/Dubito/dubito [DATA]

DATA holds `formats`, with a file of each codec, `nuclei/train`, `ihc-ki67/full` and the demos'
samples. Without it, the check is of the window, the demo that needs no samples, and sharing.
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
        self._program, self.scratch = program, scratch
        kept = {name: os.environ[name] for name in ("DISPLAY", "SYSTEMROOT") if name in os.environ}
        self._environment = kept | {"PATH": "", "HOME": str(scratch), "DUBITO_HOME": str(scratch)}

    def run(self, *words: object, makes: str = "") -> str:
        command = [str(self._program), *map(str, words)]
        ran = subprocess.run(
            command, cwd=self.scratch, env=self._environment, capture_output=True, text=True
        )
        log = self.scratch / "dubito.log"
        if ran.returncode or log.exists() or not (self.scratch / makes).exists():
            details = log.read_text("utf-8") if log.exists() else ""
            sys.exit(f"FAILED: {' '.join(command[1:4])}\n{ran.stdout}{ran.stderr}{details}")
        print(f"ok  {words[0]:<10}{ran.stdout.strip().split(chr(10))[0][:100]}", flush=True)
        return ran.stdout

    def share(self, study: str) -> None:
        """On this computer alone, until it has printed its address."""
        with subprocess.Popen(
            [self._program, "serve", study, "--json"],
            cwd=self.scratch,
            env=self._environment,
            stdout=subprocess.PIPE,
        ) as server:
            line = server.stdout.readline() if server.stdout else b""
            server.terminate()
        if not line:
            sys.exit("FAILED: serve")
        print(f"ok  serve     {json.loads(line)['address']}", flush=True)


def decode_all(trial: Trial, data: Path) -> None:
    run = trial.run
    run("new", "formats", "--classes", "thing")
    folders = [data / "formats" / name for name in ("wsi", "dicom", "microscopy", "photo")]
    run("add", "formats", *folders)
    # Packing decodes every tile and frame of them all.
    run("pack", "formats", "--out", "packed", makes="packed.dubito")
    run("unpack", "packed.dubito", "--out", "again")
    print(f"    {len(list((trial.scratch / 'again/images').iterdir()))} images were decoded")


def outline(trial: Trial, data: Path, images: list[Path]) -> None:
    run = trial.run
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


def classify(trial: Trial, images: list[Path], backbone: Path) -> None:
    rows = [f"{image.name},{'ab'[k % 2]}" for k, image in enumerate(images)]
    (trial.scratch / "labels.csv").write_text("\n".join(["file,label", *rows]))
    trial.run("new", "whole", "--task", "classify", "--classes", "a,b", "--backbone", backbone)
    trial.run("add", "whole", *images)
    trial.run("import", "whole", "labels.csv")
    trial.run("learn", "whole", "--seconds", 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--backbone", type=Path, help="a pretrained network's folder, to try too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(options.program.absolute(), Path(scratch))
        trial.run("doctor")
        trial.run("demo", "--screenshot", "demo.png", makes="demo.png")
        trial.run("new", "team", "--classes", "thing")
        trial.share("team")
        if options.data is None:
            return
        data = options.data.resolve()
        images = sorted((data / "nuclei/train/images").iterdir())[:16]
        decode_all(trial, data)
        outline(trial, data, images)
        if options.backbone:
            classify(trial, images, options.backbone.resolve())
        for name in ("xray", "ki67", "slide", "colon", "fundus", "dicom"):
            picture = f"{name}.png"
            trial.run("demo", name, "--samples", data, "--screenshot", picture, makes=picture)


if __name__ == "__main__":
    main()
