"""What training minimises."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from forgery_ray.detectors.networks.base import Network
from forgery_ray.detectors.splice import SEAM_CELLS
from forgery_ray.training.recipe import Loss

CERTAIN = 20  # A logit whose loss is nothing.


def sample_losses(logits: Tensor, targets: Tensor, loss: Loss) -> Tensor:
    if targets.ndim < logits.ndim:  # Each member of an ensemble learns the image's class.
        targets = targets[:, None].expand_as(logits)
    losses = _mean_losses(logits, targets, loss)
    return losses + loss.peak * _peak_losses(logits, targets, loss) if loss.peak else losses


def decisions(network: Network, logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """One logit and target for each sample. Of maps, the first counts, by its highest cells."""
    if logits.ndim == 4:
        return _peak(logits[:, 0]), targets[:, 0].flatten(1).amax(1)
    return (
        (logits, targets)
        if logits.ndim == 1
        else (network.decision(logits), targets.reshape(len(logits), -1)[:, 0])
    )


def l2_penalty(network: nn.Module, loss: Loss) -> Tensor | float:
    """On kernels, not on biases or norms."""
    if not loss.l2:
        return 0.0
    kernels = (weight for weight in network.get_submodule(loss.l2_module).parameters() if weight.ndim > 1)
    return loss.l2 * torch.stack([kernel.square().sum() for kernel in kernels]).sum()


def _mean_losses(logits: Tensor, targets: Tensor, loss: Loss) -> Tensor:
    losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    if loss.focal_gamma:
        losses = losses * (targets - logits.sigmoid()).abs().clamp(min=1e-6) ** loss.focal_gamma
    if loss.focal_alpha is not None:
        losses = losses * (loss.focal_alpha * targets + (1 - loss.focal_alpha) * (1 - targets))
    return losses.reshape(len(losses), -1).mean(1)


def _peak_losses(logits: Tensor, targets: Tensor, loss: Loss) -> Tensor:
    """A frame is scored by its highest cells, so those matter most: at an edit, and far from any."""
    is_near = functional.max_pool2d(targets.amax(1), 3, 1, 1) > 0
    has_edit = (targets[:, 0].flatten(1).amax(1) == 1).float()
    found, false = (_peak(logits[:, 0].masked_fill(hidden, -CERTAIN)) for hidden in (~is_near, is_near))
    return has_edit * _mean_losses(found, has_edit, loss) + _mean_losses(false, torch.zeros_like(false), loss)


def _peak(maps: Tensor) -> Tensor:
    return maps.flatten(1).topk(SEAM_CELLS).values.mean(1)
