"""A segmentation model as an ONNX file, which says what must be done to an image beforehand."""

import io
import json
import warnings
from importlib.metadata import version
from pathlib import Path

import onnx
import onnx.inliner
import onnx.parser
import torch

from dubito import NOT_A_DEVICE
from dubito.errors import DubitoError
from dubito.learning.model_io.model_files import ModelFile
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.models.device import CPU
from dubito.models.segmentation.preprocessing import STAIN_LEVEL
from dubito.prediction import onnx_objects
from dubito.prediction.onnx_graph import INPUTS, OUTPUTS, SegmentationGraph
from dubito.prediction.runners import MaskRunner
from dubito.saving import write_file

_PREPROCESSING = (
    "To reduce an image by n, take the mean of each block of n x n pixels, repeating the last row "
    "and column to fill the blocks. If the pixels are whole numbers, round the means: halves go up "
    "if n is 2, and otherwise to the even number.\n"
    "1. The input 'image' is the pixels as float32 (rows, columns, channels), of any size, with "
    "their values unchanged. Brightfield colour is 8-bit RGB, from 0 to 255. Grey has one channel. "
    "First bring colour of any other depth to 8 bits, and lay an image with alpha over white. More "
    "channels than the metadata's 'channels' stop the run with an index that is out of bounds.\n"
    "2. The input 'normalisation' is float32 [centre, spread], of the whole image at its own "
    "scale. Reduce the image by n = ceil(longest side / 512), and keep round(side / n) rows and "
    "columns. The centre is the median of those values, over all channels together, and the spread "
    "is their standard deviation. For 8-bit pixels the spread is at least 3, and a spread of 0 "
    "counts as 1.\n"
    "3. If stained_normalisation is a pair, it takes their place for a stained image: one in 8-bit "
    "RGB whose centre is above 50, and in which over 1% of the reduced pixels have channels that "
    "differ by more than 1. For CT in Hounsfield units, use [0, 200]. If low values are shown "
    "white, negate the spread.\n"
    "4. If working_mpp is a number, first bring the image to that scale. The factor is working_mpp "
    "over the image's micrometres per pixel: the nearest power of 2 if that is within 10%, and "
    "otherwise the nearest eighth. Reduce by n = max(1, floor(1.01 x factor)), and sample the "
    "result bilinearly at the centres of round(side / factor) pixels, factor / n apart. The "
    "outputs have that size, and go back to the image's by nearest neighbour.\n"
    "5. Dubito reduces a DICOM scan by ceil(longest side / 1024). If scales_by_nuclei is true, it "
    "also resizes an image with no credible scale by the size of its nuclei, so give such an image "
    "its scale.\n"
    "6. If nuclear_channel is not null, take the nuclear stain out of a fluorescence image before "
    "step 1, and go on with it as a grey image. It is the channel of that name or number from 1, "
    "and for 'auto' the one that Dubito reports. If there are markers, work out step 2 for each "
    "channel by itself, and give (value - centre) / spread as the image, with the normalisation "
    "[0, 1]: the nuclear stain three times, and then each marker in order, or zeros for one that "
    "the image lacks. Markers with no name are the other channels in their order. A marker's "
    "spread is its standard deviation, but at least its min_spread if the pixels have its dtype.\n"
    "The graph does the rest: it scales and clips values, pads, runs the passes and parts objects."
)


def write_onnx(file: ModelFile, path: Path) -> None:
    if not isinstance(config := file.config, SegmenterConfig):
        raise DubitoError(
            "Only a model that segments can be saved as ONNX. A model of whole images also relies "
            "on tiles and texture measures that Dubito works out itself, so an ONNX file would "
            "not give its answers. Save it in Dubito’s own format, and use “dubito predict” or "
            "dubito.load_model."
        )
    model = _traced(SegmentationGraph(MaskRunner(file, config, CPU).model))
    model.producer_name, model.producer_version = "Dubito", version("dubito")
    model.doc_string = f"Segmentation with uncertainty. {NOT_A_DEVICE}"
    facts = {
        "classes": {0: "background"} | file.classes,
        "channels": config.architecture.channels,
        "passes": config.passes * config.architecture.networks,
        "working_mpp": file.working_mpp,
        "scales_by_nuclei": file.settings.goes_by_nuclei,
        "stained_normalisation": STAIN_LEVEL if config.preparation.keep_colours else None,
        "nuclear_channel": config.nuclear_channel,
        "markers": config.stored()["markers"],
    }
    metadata = {name: json.dumps(value) for name, value in facts.items()}
    onnx.helper.set_model_props(model, metadata | {"preprocessing": _PREPROCESSING})
    onnx.checker.check_model(model)
    write_file(path, model.SerializeToString())


def _traced(graph: SegmentationGraph) -> onnx.ModelProto:
    example, written = (torch.zeros(40, 50, 3), torch.ones(2)), io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # Tracing warns of each count of classes that it fixes.
        torch.onnx.export(
            graph.eval(),
            example,
            written,  # type: ignore[arg-type]
            input_names=list(INPUTS),
            output_names=list(OUTPUTS),
            dynamic_axes=INPUTS | OUTPUTS,
            opset_version=onnx_objects.OPSET,
            custom_opsets={onnx_objects.DOMAIN: 1},
            dynamo=False,  # The newer exporter needs two more packages.
        )
    model = onnx.load_from_string(written.getvalue())
    model.functions.extend(map(onnx.parser.parse_function, onnx_objects.FUNCTIONS))
    # What is left holds only standard operators, which any runtime knows.
    model = onnx.inliner.inline_local_functions(model)
    del model.opset_import[:]
    model.opset_import.append(onnx.helper.make_opsetid("", onnx_objects.OPSET))
    return model
