"""Opening a piece's image, and settling what must be the same for all its blocks."""

from dataclasses import dataclass
from pathlib import Path

from dubito.errors import UnreadableFileError
from dubito.exchange.batch import pieces
from dubito.exchange.batch.model import RunModel
from dubito.exchange.batch.pieces import ImageBlock, InSeries, Piece
from dubito.exchange.batch.shard_files import ShardWriter
from dubito.images.identity import ImageFile
from dubito.images.nuclear_channel import NuclearChannel, nuclear_channel, require_channel
from dubito.images.scaled import ScaledImage
from dubito.images.source import ImageSource
from dubito.prediction.inputs import open_image
from dubito.prediction.runners import scale_for


@dataclass(frozen=True)
class OpenedPiece:
    piece: Piece
    source: ImageSource
    block: ImageBlock
    """For a file that has only now been opened, its first frame."""
    nuclear: NuclearChannel | None

    @property
    def image(self) -> ScaledImage:
        return ScaledImage(self.source, self.block.frame, self.block.scale.downsample)

    def write_about(self, shard: ShardWriter) -> None:
        """What the report says of the file."""
        if self.piece.block is None:
            channel = self.nuclear and list(vars(self.nuclear).values())
            shard.line(pieces.ABOUT, [vars(self.block.scale), channel])


class PieceOpener:
    def __init__(self, model: RunModel) -> None:
        self._model = model
        self._last: tuple[Path, ImageSource] | None = None

    def open(self, piece: Piece) -> OpenedPiece | InSeries:
        model, path, block = self._model, piece.path, piece.block
        if block is not None and block.file_at(path).has_changed():
            raise UnreadableFileError("It was changed while the model was at work on it.")
        if block is None or self._last is None or self._last[0] != path:
            self._last = None
            self._last = path, open_image(path, mpp=model.choices.mpp)
        source = self._last[1]
        if block is None and source.info.series and not piece.leads_series:
            return InSeries(source.info.series)
        if model.choices.channel is not None:
            require_channel(source, model.file.nuclear_channel)
        nuclear = nuclear_channel(source, model.file.nuclear_channel)
        return OpenedPiece(piece, source, block or self._first_block(path, source), nuclear)

    def _first_block(self, path: Path, source: ImageSource) -> ImageBlock:
        """A study's own image keeps the scale that it has there."""
        model, file = self._model, ImageFile.at(path)
        known = model.scales.get(file.fingerprint) if model.choices.mpp is None else None
        return ImageBlock(
            fingerprint=file.fingerprint,
            size_bytes=file.size_bytes,
            modified_ns=file.modified_ns,
            scale=known or scale_for(model.file, source),
            frame=0,
        )
