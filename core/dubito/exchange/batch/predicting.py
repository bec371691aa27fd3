"""Answering the pieces of a shard, with a model that stays loaded."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Protocol

from dubito.cluster.work import Beat, Failure
from dubito.errors import UnreadableFileError
from dubito.exchange.batch.masks import MaskOutput
from dubito.exchange.batch.model import RunModel
from dubito.exchange.batch.opening import OpenedPiece, PieceOpener
from dubito.exchange.batch.pieces import Answer, Done, ImageBlock, InSeries, Piece
from dubito.exchange.batch.run_folder import RunFolder
from dubito.exchange.batch.shard_files import ShardWriter
from dubito.exchange.exports.whole_images import PredictionTable
from dubito.exchange.sidecars import PREDICTIONS
from dubito.images.scaled import ScaledImage
from dubito.learning.tasks.whole_image.prediction import WholeImagePrediction
from dubito.models.device import Device
from dubito.prediction.runners import MaskRunner, WholeImageRunner, runner_for
from dubito.study.study import Study

_BATCH_IMAGES = 64
_BATCH_PIXELS = 16_000_000


class Output(Protocol):
    """What one task makes of an image."""

    batch: int
    """How many images are best given to `prepare` at once."""

    def blocks(self, opened: OpenedPiece) -> list[ImageBlock]:
        """Of a file that has just been opened. There are none if it is one piece."""

    def prepare(self, batch: Sequence[OpenedPiece]) -> None:
        """These are written next."""

    def write(self, opened: OpenedPiece, shard: ShardWriter, beat: Beat) -> None: ...


class ShardPredictor:
    def __init__(self, model: RunModel, run: RunFolder, output: Output) -> None:
        self._run, self._output, self._opener = run, output, PieceOpener(model)

    def answer(self, pieces: Iterable[Piece], beat: Beat) -> list[Answer]:
        answers, batch, pixels = dict[int, Answer](), dict[int, OpenedPiece](), 0
        with closing(ShardWriter(self._run)) as shard:
            for number, piece in enumerate(pieces):
                if isinstance(begun := self._begun(piece, shard), OpenedPiece):
                    batch[number] = begun
                    pixels += begun.source.info.bounds.area
                else:
                    answers[number] = begun
                if len(batch) >= self._output.batch or pixels > _BATCH_PIXELS:
                    answers |= self._finished(batch, shard, beat)
                    batch, pixels = {}, 0
            answers |= self._finished(batch, shard, beat)
            shard.finish()
        return [answers[number] for number in range(len(answers))]

    def _begun(self, piece: Piece, shard: ShardWriter) -> OpenedPiece | Answer:
        try:
            if isinstance(opened := self._opener.open(piece), InSeries):
                return opened
            blocks = [] if piece.block else self._output.blocks(opened)
        except UnreadableFileError as error:
            return Failure.of(piece, str(error))
        if not blocks:
            return opened
        opened.write_about(shard)
        return Done(shard.end_piece(), blocks)

    def _finished(
        self, batch: dict[int, OpenedPiece], shard: ShardWriter, beat: Beat
    ) -> dict[int, Answer]:
        answers: dict[int, Answer] = {}
        self._output.prepare(list(batch.values()))
        for number, opened in batch.items():
            try:
                opened.write_about(shard)
                self._output.write(opened, shard, beat)
                answers[number] = Done(shard.end_piece())
            except UnreadableFileError as error:
                shard.drop_piece()
                answers[number] = Failure.of(opened.piece, str(error))
        return answers


class FindingsOutput:
    batch = _BATCH_IMAGES

    def __init__(self, model: RunModel, runner: WholeImageRunner) -> None:
        self._runner = runner
        exclusive = model.file.task.spec.exclusive
        self._table = PredictionTable(model.classes, exclusive, model.version_id)
        self._found: Iterator[WholeImagePrediction | UnreadableFileError] = iter(())

    def blocks(self, opened: OpenedPiece) -> list[ImageBlock]:
        frames = opened.source.info.frames
        return [replace(opened.block, frame=k) for k in range(frames)] if frames > 1 else []

    def prepare(self, batch: Sequence[OpenedPiece]) -> None:
        self._found = iter(self._predicted([opened.image for opened in batch]))

    def _predicted(
        self, images: Sequence[ScaledImage]
    ) -> list[WholeImagePrediction | UnreadableFileError]:
        try:
            return list(self._runner.predict_many(images))
        except UnreadableFileError as error:
            if len(images) == 1:
                return [error]
        return [found for image in images for found in self._predicted([image])]

    def write(self, opened: OpenedPiece, shard: ShardWriter, beat: Beat) -> None:
        if isinstance(found := next(self._found), UnreadableFileError):
            raise found
        name, block = opened.piece.name, opened.block
        row = self._table.row(name.short, block.frame, found)
        row |= {"image_path": name.whole, "fingerprint": block.fingerprint}
        shard.table(PREDICTIONS, list(row), [list(row.values())])


@contextmanager
def predictor_for(model: RunModel, run: RunFolder, device: Device) -> Iterator[ShardPredictor]:
    with ExitStack() as stack:
        if not isinstance(runner := runner_for(model.file, device), MaskRunner):
            yield ShardPredictor(model, run, FindingsOutput(model, runner))
            return
        folder = model.grading_study
        study = stack.enter_context(Study(folder, writable=False)) if folder else None
        yield ShardPredictor(model, run, MaskOutput(model, runner, study, run))
