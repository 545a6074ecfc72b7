"""The ladder's combinators: each denoises a layer, unit by unit, with help from the layer above."""

import torch
from torch import Tensor, nn


class GaussianCombinator(nn.Module):
    """The best denoiser of a Gaussian unit: ``(z - m(u)) * v(u) + m(u)`` (Rasmus et al. 2015).

    Both m and v are ``a1 * sigmoid(a2 * u + a3) + a4 * u + a5``, with their own five parameters
    for every unit.
    """

    def __init__(self, n_units: int, *, generator: torch.Generator | None = None) -> None:
        super().__init__()
        start = torch.zeros(5, n_units)
        start[1] = 1
        self.mean = nn.Parameter(start.clone())
        self.trust = nn.Parameter(start)

    def forward(self, lateral: Tensor, above: Tensor) -> Tensor:
        """Combine the noisy layer z with the decoder's signal u, both ``(n_rows, n_units)``."""
        return torch.lerp(_curve(above, self.mean), lateral, _curve(above, self.trust))


def _curve(u: Tensor, parameters: Tensor) -> Tensor:
    a1, a2, a3, a4, a5 = parameters
    return torch.addcmul(torch.addcmul(a5, a4, u), a1, torch.addcmul(a3, a2, u).sigmoid_())


class MLPCombinator(nn.Module):
    """For every unit, a 3-4-1 ReLU network on u, z and their product (Pezeshki et al. 2016)."""

    def __init__(self, n_units: int, *, generator: torch.Generator | None = None) -> None:
        super().__init__()
        self.hidden_weight = nn.Parameter(0.5 * torch.randn(n_units, 4, 3, generator=generator))
        self.hidden_bias = nn.Parameter(torch.zeros(n_units, 4, 1))
        self.output_weight = nn.Parameter(0.1 * torch.randn(n_units, 1, 4, generator=generator))
        self.output_bias = nn.Parameter(torch.zeros(n_units, 1, 1))

    def forward(self, lateral: Tensor, above: Tensor) -> Tensor:
        """Combine the noisy layer z with the decoder's signal u, both ``(n_rows, n_units)``."""
        inputs = torch.stack([above.T, lateral.T, (above * lateral).T], dim=1)
        hidden = torch.baddbmm(self.hidden_bias, self.hidden_weight, inputs).relu_()
        return torch.baddbmm(self.output_bias, self.output_weight, hidden)[:, 0].T


COMBINATORS = {"gaussian": GaussianCombinator, "mlp": MLPCombinator}
