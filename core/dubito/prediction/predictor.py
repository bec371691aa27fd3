"""A saved model, ready to answer for any image."""

import warnings
from collections.abc import Iterator
from functools import cached_property
from os import PathLike

from dubito.errors import DubitoError
from dubito.images.channel_choice import checked_channel
from dubito.images.nuclear_channel import nuclear_channel, require_channel
from dubito.images.scaled import ScaledImage
from dubito.learning.model_io.model_files import ModelFile, find_model
from dubito.models.device import device_for, require_working
from dubito.models.device_choice import checked_choice, chosen_device
from dubito.prediction.arguments import as_path
from dubito.prediction.inputs import ImageLike, frame_of, open_image
from dubito.prediction.results import ClassificationResult, SegmentationResult
from dubito.prediction.runners import MaskRunner, WholeImageRunner, runner_for, scale_for
from dubito.prediction.whole_slides import stitched, tissue_grid, tissue_places
from dubito.study.catalogue import scale_text
from dubito.study.catalogue.fields import grid_for

MAX_WHOLE_PIXELS = 64_000_000
"""The arrays of a result of this size take a gigabyte."""


class Predictor:
    """A model that needs no study. Get one from `load_model`.

    The same image always gets the same answer. A predictor can be pickled: it carries its weights
    with it, and loads them in the other process when it is first used there.

    Attributes
    ----------
    task : {"segment", "classify", "multilabel"}
    classes : dict of int to str
        Each class's name, by the value that stands for it in a mask. Background is not listed.
    working_mpp : float or None
        The micrometres per pixel at which the model works, if it learned from calibrated images.
    """

    def __init__(self, file: ModelFile, device: str | None = None) -> None:
        if not isinstance(file, ModelFile):
            raise DubitoError("Get a predictor from dubito.load_model(path).")
        self._file = file
        self._device = None if device is None else checked_choice(device)
        self.task: str = file.task.value
        self.classes: dict[int, str] = file.classes
        self.working_mpp: float | None = file.working_mpp

    def __repr__(self) -> str:
        return f"<Predictor: {self.task}, {', '.join(self.classes.values())}>"

    def __reduce__(self) -> tuple[type["Predictor"], tuple[ModelFile, str | None]]:
        return type(self), (self._file, self._device)

    def predict(
        self,
        image: ImageLike,
        *,
        mpp: float | None = None,
        frame: int | None = None,
        channel: str | int | None = None,
    ) -> SegmentationResult | ClassificationResult:
        """Predict for one image, and say how sure the model is.

        Parameters
        ----------
        image : str, path-like or (M, N[, C]) ndarray
            Anything that `open_image` takes or returns. Colour is in the order red, green, blue.
            The same pixels get the same answer from a file as from an array.
        mpp : float, optional
            Micrometres per pixel, by which the image is brought to the model's scale. It takes
            the place of the scale that a file states. Where there is neither, or the file's cannot
            be right, a model of nuclei goes by the size of the nuclei.
        frame : int, optional
            Which frame of a stack or series, counted from 0. A file with several needs it.
        channel : str or int, optional
            The nuclear channel of a fluorescence image, by its name or by its number counted
            from 1. By default it is the one that was chosen for the model, and a model of nuclei
            with no such choice finds it. The result's ``nuclear_channel`` says which was taken.

        Returns
        -------
        result : SegmentationResult or ClassificationResult
            By the model's `task`. A segmentation's arrays have the image's own shape (M, N).

        Raises
        ------
        UnreadableFileError
            If the file is missing, damaged or of a kind that cannot be read.
        DubitoError
            If the array is no image, if the frame is not named, if the image lacks the channel,
            or if an image to be segmented has over 64 million pixels. Use `predict_fields`
            for those.

        Warns
        -----
        UserWarning
            If the file's scale is not used, or `mpp` looks wrong for the nuclei.
        """
        scaled, choice = self._prepared(image, mpp, frame, channel)
        if isinstance(self._runner, WholeImageRunner):
            return ClassificationResult._of(self._runner.predict(scaled), self.classes)
        bounds = scaled.source.info.bounds
        if bounds.area > MAX_WHOLE_PIXELS:
            raise DubitoError(
                f"An image of {bounds.width:,} × {bounds.height:,} pixels is too large for one "
                "mask. Use predict_fields, which gives it field by field."
            )
        grid = tissue_grid(scaled.source, scaled.downsample, self._file.settings)
        fields = self._runner.reading(choice).predict_at(scaled, tissue_places(scaled, grid))
        found = stitched(fields, bounds) if grid else next(fields)[1]
        nuclear = nuclear_channel(scaled.source, choice)
        return SegmentationResult._of(found, bounds, scaled.downsample, bounds.shape, nuclear)

    def predict_fields(
        self,
        image: ImageLike,
        *,
        mpp: float | None = None,
        frame: int | None = None,
        channel: str | int | None = None,
    ) -> Iterator[SegmentationResult]:
        """Segment a slide, or any large image, one field at a time and without seams.

        Parameters
        ----------
        image, mpp, frame, channel
            As for `predict`.

        Returns
        -------
        results : iterator of SegmentationResult
            One for each field that holds tissue, worked out when it is asked for. Its arrays are
            at the model's working scale, and its ``region`` says which part of the image they
            cover. A small image is one field.

        Raises
        ------
        DubitoError
            As for `predict`, and if the model's task is not ``segment``.
        """
        if not isinstance(self._runner, MaskRunner):
            raise DubitoError("This model speaks of whole images, not of fields. Use predict.")
        scaled, choice = self._prepared(image, mpp, frame, channel)
        nuclear = nuclear_channel(scaled.source, choice)
        grid = grid_for(scaled.source, scaled.downsample, self._file.settings)
        return (
            SegmentationResult._of(found, level0, scaled.downsample, found.mask.shape, nuclear)
            for level0, found in self._runner.reading(choice).predict(scaled, grid)
        )

    @cached_property
    def _runner(self) -> MaskRunner | WholeImageRunner:
        if self._device is not None:
            require_working(self._device)
        return runner_for(self._file, device_for(self._device or chosen_device()))

    def _prepared(
        self, image: ImageLike, mpp: float | None, frame: int | None, channel: str | int | None
    ) -> tuple[ScaledImage, str | None]:
        """The frame at the model's scale, and the choice of nuclear channel."""
        source, file = open_image(image, mpp=mpp), self._file
        frame = frame_of(source, frame)
        if channel is not None:
            file = file.with_nuclear_channel(checked_channel(channel))
            require_channel(source, file.nuclear_channel)
        scale = scale_for(file, source)
        if doubt := scale_text.doubt(scale):
            warnings.warn(doubt, stacklevel=3)
        return ScaledImage(source, frame, scale.downsample), file.nuclear_channel


def load_model(path: str | PathLike[str], *, device: str | None = None) -> Predictor:
    """Load a model that Dubito has saved.

    Parameters
    ----------
    path : str or path-like
        A ``.dubito-model`` file, as ``dubito save-model`` writes it, or ``"starter"`` for the
        model of nuclei that comes with Dubito. The file is not needed again afterwards.
    device : {"auto", "cpu", "cuda", "cuda:NUMBER", "mps"}, optional
        Where the model runs. The default is the environment variable ``DUBITO_DEVICE``, or else
        ``"auto"``: a graphics card if one works.

    Returns
    -------
    predictor : Predictor

    Raises
    ------
    DubitoError
        If the file is missing, damaged or no model, or if the named device does not work.

    Warns
    -----
    UserWarning
        If the model has seen no example of one of its classes.

    Examples
    --------
    >>> import dubito, skimage.data
    >>> result = dubito.load_model("starter").predict(skimage.data.immunohistochemistry())
    >>> result.mask.shape
    (512, 512)
    """
    file = find_model(as_path(path))
    predictor = Predictor(file, device)
    _ = predictor._runner  # So that damaged weights and a missing device show at once.
    if file.caveat:
        warnings.warn(file.caveat, stacklevel=2)
    return predictor
