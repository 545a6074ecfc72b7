import numpy as np
import pytest
import torch

from sklearn_boaw import ccc_score
from sklearn_boaw.nets.losses import CCCLoss, SquaredLoss

NAN = float("nan")


@pytest.mark.parametrize(
    ("truth", "predicted", "ccc"),
    [([0, 1, 2], [0, 1, 1], 2 / 3), ([1, 2, 3], [2, 3, 4], 4 / 7), ([1, 2, 3], [2, 4, 6], 4 / 11)],
)
def test_worked_cases_hold_in_either_order_and_any_shape(truth, predicted, ccc):
    truth, predicted = torch.tensor([truth, predicted], dtype=torch.float32)
    for pair in [(predicted, truth), (truth, predicted), (predicted[:, None], truth)]:
        assert CCCLoss()(*pair).item() == pytest.approx(1 - ccc)


@pytest.mark.parametrize("seed", range(5))
def test_losses_are_weighted_means_over_the_known_targets(seed):
    rng = np.random.default_rng(seed)
    truth = rng.normal(50, 3, (40, 3))
    predicted = truth + rng.normal(1, 2, truth.shape)
    truth[rng.random(truth.shape) < 0.3] = np.nan
    weights = rng.random(3)
    pairs = [(t[~np.isnan(t)], p[~np.isnan(t)]) for t, p in zip(truth.T, predicted.T, strict=True)]
    for loss, oracle in [
        (CCCLoss, lambda t, p: 1 - ccc_score(t, p)),
        (SquaredLoss, lambda t, p: np.mean((t - p) ** 2)),
    ]:
        expected = np.average([oracle(*pair) for pair in pairs], weights=weights)
        found = loss(weights)(torch.tensor(predicted), torch.tensor(truth))
        assert found.item() == pytest.approx(expected, rel=1e-5)


def test_missing_targets_and_lone_labels_give_no_gradient():
    predicted = torch.arange(8.0).reshape(4, 2).requires_grad_()
    loss = CCCLoss()(predicted, torch.tensor([[1, NAN], [3, 2], [NAN, NAN], [2, NAN]]))
    loss.backward()
    assert loss.item() == pytest.approx(1 - ccc_score([1, 3, 2], [0, 2, 6]))
    assert (predicted.grad != 0).tolist() == [[1, 0], [1, 0], [0, 0], [1, 0]]


@pytest.mark.parametrize("target", [[1.0, 1.0], [NAN, NAN]])
def test_degenerate_batches_stay_finite(target):
    predicted = torch.ones(2, requires_grad=True)
    loss = CCCLoss()(predicted, torch.tensor(target))
    loss.backward()
    assert loss.isfinite()
    assert not predicted.grad.any()


def test_shapes_never_broadcast():
    with pytest.raises(ValueError, match=r"shape \(4, 1\).*shape \(4, 3\)"):
        CCCLoss()(torch.zeros(4), torch.zeros(4, 3))
