"""The examples in the Python guide."""

import re
from functools import cache
from pathlib import Path

GUIDE = Path(__file__).parents[2] / "docs" / "reference" / "python.md"


def examples():
    """Each block's language and code, in order."""
    return re.findall(r"^```(\w+)\n(.*?)^```", GUIDE.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@cache
def _onnx_example():
    names = {}
    exec(next(code for _, code in examples() if "def run_onnx" in code), names)
    return names


def run_onnx(session, pixels, mpp=None, stains=False):
    """The guide's own preprocessing, so that what is measured is what a reader would run."""
    return _onnx_example()["run_onnx"](session, pixels, mpp, stains)


def run_onnx_on_fluorescence(*arguments):
    return _onnx_example()["run_onnx_on_fluorescence"](*arguments)
