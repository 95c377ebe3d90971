"""What training minimises."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from forgery_ray.training.recipe import Loss

PEAK_CELLS = 4


def sample_losses(logits: Tensor, targets: Tensor, loss: Loss) -> Tensor:
    losses = _mean_losses(logits, targets, loss)
    return losses + loss.peak * _mean_losses(*peaks(logits, targets), loss) if loss.peak else losses


def peaks(logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """One logit and target for each sample. Of maps, the first counts, by its highest cells."""
    if logits.ndim == 1:
        return logits, targets
    return logits[:, 0].flatten(1).topk(PEAK_CELLS).values.mean(1), targets[:, 0].flatten(1).amax(1)


def _mean_losses(logits: Tensor, targets: Tensor, loss: Loss) -> Tensor:
    losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    if loss.focal_gamma:
        losses = losses * (targets - logits.sigmoid()).abs() ** loss.focal_gamma
    if loss.focal_alpha is not None:
        losses = losses * (loss.focal_alpha * targets + (1 - loss.focal_alpha) * (1 - targets))
    return losses.reshape(len(losses), -1).mean(1)


def l2_penalty(network: nn.Module, loss: Loss) -> Tensor | float:
    """On kernels, not on biases or norms."""
    if not loss.l2:
        return 0.0
    kernels = (weight for weight in network.get_submodule(loss.l2_module).parameters() if weight.ndim > 1)
    return loss.l2 * torch.stack([kernel.square().sum() for kernel in kernels]).sum()
