"""Adam, and Muon for the convolutions that a recipe names, as one optimiser."""

from typing import Any

import torch
from torch import Tensor, nn

from forgery_ray.training.recipe import Recipe


class Optimisers:
    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        self._network = network
        self._kernels = [
            part.weight
            for name in (recipe.muon.modules if recipe.muon else ())
            for part in network.get_submodule(name).modules()
            if isinstance(part, nn.Conv2d)
        ]
        others = [
            weight for weight in network.parameters() if all(weight is not own for own in self._kernels)
        ]
        self.adam = torch.optim.Adam(others, recipe.learning_rate, fused=True)
        self._all: dict[str, torch.optim.Optimizer] = {"adam": self.adam}
        # Muon takes only matrices, so it is given views of the kernels' own memory.
        self._matrices = [_channels_last(kernel.detach()).view(len(kernel), -1) for kernel in self._kernels]
        if recipe.muon:
            self._all["muon"] = torch.optim.Muon(
                self._matrices, recipe.muon.learning_rate, recipe.muon.decay, adjust_lr_fn="match_rms_adamw"
            )
        self._full_rates = [optimiser.param_groups[0]["lr"] for optimiser in self._all.values()]

    def scale_rates(self, share: float) -> None:
        for optimiser, rate in zip(self._all.values(), self._full_rates, strict=True):
            optimiser.param_groups[0]["lr"] = share * rate

    def step(self, scaler: torch.amp.GradScaler) -> None:
        for matrix, kernel in zip(self._matrices, self._kernels, strict=True):
            matrix.grad = None if kernel.grad is None else _channels_last(kernel.grad).flatten(1)
        for optimiser in self._all.values():
            if any(weight.grad is not None for weight in optimiser.param_groups[0]["params"]):
                scaler.step(optimiser)  # It refuses one whose weights are all frozen.
        scaler.update()
        self._network.zero_grad()

    def settings(self) -> dict[str, Any]:
        return {name: optimiser.state_dict()["param_groups"] for name, optimiser in self._all.items()}

    def moments(self) -> dict[str, dict[str, Tensor]]:
        return {
            f"{name}.{index}": own
            for name, optimiser in self._all.items()
            for index, own in optimiser.state_dict()["state"].items()
        }

    def load(self, settings: dict[str, Any], moments: dict[str, dict[str, Tensor]]) -> None:
        for name, optimiser in self._all.items():
            state = {
                index: _laid_out_like(moments[f"{name}.{index}"], weight)
                for index, weight in enumerate(optimiser.param_groups[0]["params"])
                if f"{name}.{index}" in moments
            }
            optimiser.load_state_dict({"state": state, "param_groups": settings[name]})


def _channels_last(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1)


def _laid_out_like(moments: dict[str, Tensor], weight: Tensor) -> dict[str, Tensor]:
    """Fused Adam walks raw memory, so its moments must be channels-last where the weight is."""
    return {name: torch.empty_like(weight).copy_(own) if own.ndim else own for name, own in moments.items()}
