from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest

from dubito import DubitoError, Predictor, load_model
from dubito.editing.raster import resized
from dubito.learning.model_io.model_files import starter_model
from dubito.learning.model_io.weights import dump_weights, load_weights
from dubito.models.segmentation.brunet import BRUNet
from dubito.prediction.onnx_export import write_onnx
from tests.support.guide import run_onnx
from tests.support.ki67 import section
from tests.support.synthetic import crowd


def variant(preprocessing, **architecture):
    """The starter, with a second class that is mixed with its first inside each nucleus."""
    file = starter_model()
    config, starter = file.config, BRUNet(file.config.architecture, 0)
    patches = load_weights(starter, file.weights, "The starter").patches.thinned(40)
    network = BRUNet(replace(config.architecture, classes=3, **architecture), 0)
    if network.architecture.size == config.architecture.size:
        network.take_weights(starter, [0, 1, 1])
    config = replace(
        config,
        architecture=network.architecture,
        preparation=replace(config.preparation, **preprocessing),
        class_ids=[0, 5, 2],
        passes=3,
        temperature=1.3,
        forecast_shift=-0.4,
    )
    weights = dump_weights(network.state_dict(), None, patches=patches)
    return replace(file, config=config, class_names=["a", "b"], weights=weights, working_mpp=0.5)


@pytest.mark.parametrize(
    ("preprocessing", "architecture"),
    [
        ({}, {"networks": 2, "channels": 5}),
        ({"shrink": 2, "keep_colours": False}, {}),
        ({"whole_side": 40, "separate": False}, {}),
        ({}, {"size": "thesis"}),
    ],
)
def test_onnxruntime_gives_dubitos_answers_at_any_size(tmp_path, preprocessing, architecture):
    file, rgb = variant(preprocessing, **architecture), section("near").pixels
    write_onnx(file, tmp_path / "m.onnx")
    session, predictor = onnxruntime.InferenceSession(tmp_path / "m.onnx"), Predictor(file, "cpu")
    grey = crowd(0, (77, 131))[0]
    stains = np.dstack([np.roll(grey, 3 * k) for k in range(4)]).astype(np.uint16) * 9
    for pixels in (
        grey,
        grey / 255,
        rgb[:97, :65],
        rgb[:1, :1],
        grey * 0,
        stains,
        np.tile(grey[:33], 5),
    ):
        ours, theirs = (
            predictor.predict(pixels, channel="all"),
            run_onnx(session, pixels, stains=pixels is stains),
        )
        assert (ours.mask == theirs["mask"]).mean() >= 0.999
        assert ours.object_count == theirs["objects"].max()
        assert theirs["dhc"].shape == () and theirs["dhc"] == pytest.approx(ours.dhc, abs=1e-3)
        assert theirs["expected_quality"] == pytest.approx(ours.expected_quality, abs=1e-3)
        for name in ("uncertainty", "aleatoric", "epistemic"):
            assert np.allclose(getattr(ours, name), theirs[name], atol=2e-3)


def test_the_command_writes_a_standard_file_that_states_its_preprocessing(dubito, tmp_path):
    dubito("save-model", "starter", "--format", "onnx", "--out", tmp_path)
    model = onnx.load(path := tmp_path / "starter.onnx")
    assert {node.domain for node in model.graph.node} == {""} and not model.functions
    assert "median" in {entry.key: entry.value for entry in model.metadata_props}["preprocessing"]
    session, rgb = onnxruntime.InferenceSession(path), section("near").pixels[:151, :203]
    predictor = Predictor(replace(starter_model(), working_mpp=0.5), "cpu")
    for mpp in (0.24, 0.35, 0.8):
        mask = resized(run_onnx(session, rgb, mpp)["mask"], rgb.shape[:2])
        assert (mask == predictor.predict(rgb, mpp=mpp).mask).mean() >= 0.999


def test_colour_that_dubito_would_convert_is_refused(dubito, tmp_path):
    dubito("save-model", "starter", "--out", tmp_path / "m.onnx")
    session, rgb = onnxruntime.InferenceSession(tmp_path / "m.onnx"), section("near").pixels[:40]
    rgba = np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)])
    for pixels in (rgba, rgba[..., 2:], rgb / 255, rgb.astype(np.uint16) * 257):
        with pytest.raises(ValueError, match="uint8 RGB"):
            run_onnx(session, pixels)
    for pixels in (rgba, rgb.transpose(2, 0, 1)):
        with pytest.raises(Exception, match="out of data bounds"):
            session.run(None, {"image": np.float32(pixels), "normalisation": np.float32([9, 9])})
    with pytest.raises(DubitoError, match="for other programs"):
        load_model(tmp_path / "m.onnx")


def test_a_model_of_whole_images_is_refused(dubito, well_taught, tmp_path):
    words = "save-model", well_taught("classify"), "--format", "onnx", "--out", tmp_path / "m"
    assert "Only a model that segments" in dubito(*words, status=1).err
    assert not list(tmp_path.glob("m*"))
