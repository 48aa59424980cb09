"""The test's hyper-parameter grids."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Grid:
    """Candidates for β in exp(−β·distance²) and for the ridge λ, each model's strongest λ first.

    If `scaled`, genes and residuals are standardised, and the β of the two regressions are in
    units of 1 / (the median squared distance in Z). No `spread_betas` means a constant σ.
    A freer model must gain `margin` in leave-one-out log-likelihood, for each gene, to be chosen.
    """

    scaled: bool
    mean_betas: tuple[float, ...]
    mean_ridges: tuple[float, ...]
    spread_betas: tuple[float, ...]
    spread_ridges: tuple[float, ...]
    margin: float
    hsic_beta: float


_SCALED = Grid(
    scaled=True,
    mean_betas=(0.004, 0.125, 0.5, 2.0),
    mean_ridges=(30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 1e-3, 1e-4, 1e-5, 1e-6),
    spread_betas=(0.25,),
    spread_ridges=(16.0, 4.0, 1.0, 0.25),
    margin=1.5,
    hsic_beta=0.25,
)
PRESETS = {
    "scaled": _SCALED,
    "constant-sigma": replace(_SCALED, spread_betas=()),
    "paper": Grid(
        scaled=False,
        mean_betas=(1e-4, 1.78e-4, 3.16e-4, 5.62e-4, 1e-3),
        mean_ridges=(1.5e-3, 1.3e-3, 1e-3, 7.5e-4, 5e-4),
        spread_betas=(1e-6, 3.16e-6, 1e-5),
        spread_ridges=(1.0, 0.55, 0.1),
        margin=0.0,
        hsic_beta=0.01,
    ),
}
