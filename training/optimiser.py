"""Adam in the eigenbasis of each layer's gradient covariances, the method known as SOAP."""

from collections.abc import Iterable

import torch

MOMENTUM = 0.95
DECAY = 0.99
STEPS_PER_BASIS = 20


class Soap(torch.optim.Optimizer):
    """Neighbouring pixels are so alike that the loss is badly conditioned along the axes that Adam uses."""

    def __init__(self, parameters: Iterable[torch.nn.Parameter], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})
        self.steps = 0

    @torch.no_grad()
    def step(self) -> None:
        self.steps += 1
        (group,) = self.param_groups
        rate = group["lr"] * (1 - DECAY**self.steps) ** 0.5 / (1 - MOMENTUM**self.steps)
        for parameter in group["params"]:
            gradient = parameter.grad.reshape(len(parameter), -1)
            covariances = gradient @ gradient.T, gradient.T @ gradient
            state = self.state[parameter]
            if not state:
                state.update(mean=gradient * 0, square=gradient * 0, covariances=covariances)
            for running, new in zip(state["covariances"], covariances, strict=True):
                running.lerp_(new, 1 - DECAY)
            if self.steps % STEPS_PER_BASIS == 1:
                state["bases"] = [torch.linalg.eigh(c.double())[1].float() for c in state["covariances"]]
            left, right = state["bases"]
            state["mean"].lerp_(gradient, 1 - MOMENTUM)
            state["square"].lerp_((left.T @ gradient @ right).square(), 1 - DECAY)
            turned = (left.T @ state["mean"] @ right) / (state["square"].sqrt() + 1e-9)
            parameter.sub_((left @ turned @ right.T).view(parameter.shape), alpha=rate)
