"""Predicting, as work that can be sent to a worker. Torch is imported only there."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dubito.cluster.hardware import own_device
from dubito.cluster.work import Beat
from dubito.exchange.batch.model import RunModel
from dubito.exchange.batch.pieces import Answer, Piece
from dubito.exchange.batch.run_folder import RunFolder


@dataclass(frozen=True)
class PredictionWork:
    model: RunModel
    run: RunFolder

    @contextmanager
    def loaded(self) -> Iterator[Callable[[Iterable[Piece], Beat], list[Answer]]]:
        from dubito.exchange.batch.predicting import predictor_for

        self.run.require_seen()
        with predictor_for(self.model, self.run, own_device()) as predictor:
            yield predictor.answer
