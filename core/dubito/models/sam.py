"""Click-to-segment with SAM 2.1: an image is embedded once, and each click is then quick."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from dubito.errors import DubitoError
from dubito.models.device import best_device
from dubito.models.device_lock import take_turns_on

_SIDE = 1024
_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_LARGEST_SHARE = 0.5
"""Of the image. One click on a small thing often proposes all that surrounds it."""
Embedding = list[Tensor]


class ClickSegmenter:
    """Any thread may use it."""

    def __init__(self, folder: Path) -> None:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._device = best_device(spare_cores=1).handle
        try:
            network = transformers.Sam2Model.from_pretrained(
                folder, local_files_only=True, use_safetensors=True, use_kernels=False
            )
        except Exception as error:  # Each of its readers has errors of its own.
            raise DubitoError(f"The network in “{folder}” is damaged. Delete it.") from error
        self._network = network.eval().to(self._device)

    @torch.inference_mode()
    def embed(self, rgb: np.ndarray) -> Embedding:
        take_turns_on(self._device)
        square = cv2.resize(rgb, (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC) / np.float32(255)
        pixels = (torch.from_numpy(square) - torch.tensor(_MEAN)) / torch.tensor(_SPREAD)
        return self._network.get_image_embeddings(pixels.permute(2, 0, 1)[None].to(self._device))

    @torch.inference_mode()
    def segment(
        self,
        embedding: Embedding,
        shape: tuple[int, int],
        points: Sequence[tuple[float, float, bool]],
        box: Sequence[float] = (),
    ) -> np.ndarray:
        """A bool mask of `shape`, from points (x, y, is inside) and a box (x0, y0, x1, y1)."""
        take_turns_on(self._device)
        scale, prompts = torch.tensor([_SIDE / shape[1], _SIDE / shape[0]]), {}
        if points:
            prompts["input_points"] = torch.tensor([[[point[:2] for point in points]]]) * scale
            prompts["input_labels"] = torch.tensor([[[int(point[2]) for point in points]]])
        if box:
            prompts["input_boxes"] = torch.tensor([[box]]) * scale.repeat(2)
        found = self._network(
            image_embeddings=embedding,
            multimask_output=len(points) == 1 and not box,
            **{name: values.to(self._device) for name, values in prompts.items()},
        )
        logits, merits = found.pred_masks[0, 0].cpu(), found.iou_scores[0, 0].cpu()
        best = (merits - ((logits > 0).float().mean((1, 2)) > _LARGEST_SHARE).float()).argmax()
        return _main_parts(cv2.resize(logits[best].numpy(), shape[::-1]) > 0, points)


def _main_parts(mask: np.ndarray, points: Sequence[tuple[float, float, bool]]) -> np.ndarray:
    """Those that were clicked, else the largest."""
    parts = cv2.connectedComponents(mask.view(np.uint8))[1]
    clicked = {parts[int(y), int(x)] for x, y, is_inside in points if is_inside} - {0}
    if not mask.any():
        return mask
    return np.isin(parts, list(clicked) or [np.bincount(parts[mask]).argmax()])
