"""A timm classifier that was trained elsewhere, with its own head."""

from typing import Any

from torch import Tensor
from torch.nn import functional

from forgery_ray.detectors.card import Preprocessing
from forgery_ray.detectors.networks.timm_backbone import TimmNetwork


class TimmClassifier(TimmNetwork):
    def __init__(
        self,
        preprocessing: Preprocessing,
        model: str,
        classes: int,
        forged: list[int],
        arguments: dict[str, Any],
    ) -> None:
        super().__init__(preprocessing, model, **arguments | {"num_classes": classes, "pretrained": False})
        self._forged = forged
        self._others = [number for number in range(max(classes, 2)) if number not in forged]

    def finish(self, outputs: Tensor) -> Tensor:
        if outputs.shape[1] == 1:  # A single logit is that of class 1.
            outputs = functional.pad(outputs, (1, 0))
        return outputs[:, self._forged].logsumexp(1) - outputs[:, self._others].logsumexp(1)
