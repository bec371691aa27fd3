import imagecodecs
import numpy as np
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import get_decoder

import dubito.images.readers.dicom  # noqa: F401 (It adds the plug-in.)


@pytest.mark.parametrize(("dtype", "samples"), [("u1", 1), ("u1", 3), ("u2", 1), ("i2", 1)])
def test_jpeg_ls_is_decoded_without_pyjpegls(dtype, samples):
    y, x, channel = np.indices((40, 56, samples))
    pixels = (3 * y - 2 * x + 40 * channel).astype(dtype).squeeze()
    found, _ = get_decoder(uid.JPEGLSLossless).as_array(
        encapsulate([imagecodecs.jpegls_encode(pixels.view(dtype.replace("i", "u")))]),
        decoding_plugin="imagecodecs",
        rows=40,
        columns=56,
        samples_per_pixel=samples,
        planar_configuration=0,
        number_of_frames=1,
        bits_allocated=8 * pixels.itemsize,
        bits_stored=8 * pixels.itemsize,
        pixel_representation=int(dtype == "i2"),
        photometric_interpretation="RGB" if samples == 3 else "MONOCHROME2",
    )
    assert np.array_equal(found, pixels)
