"""Heteroscedastic kernel ridge regression (Cawley et al. 2004).

It minimises Σ[(xᵢ − mᵢ)² / 2σᵢ² + log σᵢ] plus a ridge penalty on each of two kernel expansions,
m and log σ, by fitting them in turn. σ is fitted to the leave-one-out residuals of m, since it
would collapse wherever m overfits.
"""

from typing import NamedTuple

import numpy as np

from daskgrn.stats.independence.ridge import Kernel
from daskgrn.stats.independence.settings import Grid

ROUNDS = 2
NEWTON_STEPS = 30
HALVINGS = 30
SETTLED = 0.05  # A Newton step this small in log σ leaves an error near its square.
VARIANCE_FLOOR = 1e-3  # Of the mean: σ must not reach 0 where a gene is fitted exactly.


class Fit(NamedTuple):
    """A gene's leave-one-out residuals and σ, for each sample."""

    residuals: np.ndarray
    sigma: np.ndarray


class _Model(NamedTuple):
    kernel: Kernel
    ridge: float


class _Spread(NamedTuple):
    log_sigma: np.ndarray
    alpha: np.ndarray
    left_out: np.ndarray  # Each sample's log σ when the last Newton step leaves it out.


def regress(genes: np.ndarray, means: list[Kernel], spreads: list[Kernel], grid: Grid) -> list[Fit]:
    """Fit each row of `genes` on Z, given Z's kernels for the grid's two lists of β."""
    mean, unweighted = _best_mean(genes, means, grid)
    return [_alternate(*both, mean, spreads, grid) for both in zip(genes, unweighted, strict=True)]


def _best_mean(genes: np.ndarray, kernels: list[Kernel], grid: Grid) -> tuple[_Model, np.ndarray]:
    """One model for all the genes, as in the paper, and its leave-one-out residuals."""
    ridges = np.array(grid.mean_ridges)
    residuals = [kernel.residuals_by_ridge(genes, ridges) for kernel in kernels]
    squares = np.array([np.einsum("gri,gri->gr", each, each) for each in residuals])
    losses = genes.shape[1] / 2 * np.log(squares).mean(1)
    ridge = (losses.min(0) <= losses.min() + grid.margin).argmax()
    beta = losses[:, ridge].argmin()
    return _Model(kernels[beta], ridges[ridge]), residuals[beta][:, ridge].copy()


def _alternate(
    gene: np.ndarray, residuals: np.ndarray, mean: _Model, kernels: list[Kernel], grid: Grid
) -> Fit:
    model, spread = _best_spread(_squares(residuals), kernels, grid)
    if model is not None:
        for _ in range(ROUNDS):
            # Relative to the mean variance, so that the chosen ridge keeps its meaning.
            variances = np.exp(2 * spread.left_out)
            _, residuals = mean.kernel.fit(gene, mean.ridge * variances / variances.mean())
            spread = _fit_spread(_squares(residuals), model, spread)
    return Fit(residuals, np.exp(spread.left_out))


def _squares(residuals: np.ndarray) -> np.ndarray:
    squares = residuals**2
    return squares + VARIANCE_FLOOR * squares.mean()


def _best_spread(
    squares: np.ndarray, kernels: list[Kernel], grid: Grid
) -> tuple[_Model | None, _Spread]:
    """Relax the ridge while the leave-one-out loss falls. No model means that σ is constant."""
    level = np.full(len(squares), np.log(squares.mean()) / 2)
    constant = _Spread(level, np.zeros(len(squares)), level)
    best: tuple[_Model | None, _Spread] = None, constant
    # One Newton step without each sample, as the other models are judged.
    left_out = level + (squares.mean() - squares) / (2 * (squares.sum() - squares))
    least = _loss(squares, left_out) - grid.margin
    for kernel in kernels:
        spread, previous = constant, np.inf
        for ridge in grid.spread_ridges:
            spread = _fit_spread(squares, _Model(kernel, ridge), spread)
            loss = _loss(squares, spread.left_out)
            if loss >= previous:
                break
            if loss < least:
                best, least = (_Model(kernel, ridge), spread), loss
            previous = loss
    return best


@np.errstate(over="ignore")  # A step too far costs infinity, and is halved.
def _loss(squares: np.ndarray, log_sigma: np.ndarray) -> float:
    return (squares @ np.exp(-2 * log_sigma)) / 2 + log_sigma.sum()


def _fit_spread(squares: np.ndarray, model: _Model, start: _Spread) -> _Spread:
    """Newton's method for log σ. Each step is a weighted ridge regression."""

    def objective(log_sigma: np.ndarray, alpha: np.ndarray) -> float:
        return _loss(squares, log_sigma) + model.ridge / 2 * (alpha @ log_sigma)  # As Σα = 0.

    log_sigma, alpha, _ = start
    for _ in range(NEWTON_STEPS):
        variances = np.exp(2 * log_sigma) / (2 * squares)  # 1 / the loss's curvature.
        targets, ridges = log_sigma + 0.5 - variances, model.ridge * variances
        new_alpha, left_out = model.kernel.fit(targets, ridges)
        new = targets - ridges * new_alpha
        if np.abs(new - log_sigma).max() < SETTLED:
            return _Spread(new, new_alpha, targets - left_out)
        before = objective(log_sigma, alpha)
        for _ in range(HALVINGS):
            if objective(new, new_alpha) <= before:
                break
            new, new_alpha = (new + log_sigma) / 2, (new_alpha + alpha) / 2
        log_sigma, alpha = new, new_alpha
    return _Spread(log_sigma, alpha, log_sigma)
