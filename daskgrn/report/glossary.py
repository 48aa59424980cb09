"""What the page tells a reader who has not seen the manual."""

import re
from pathlib import PurePath

from daskgrn.options import PathLike

_COMMON_NAME = re.compile(r"(expr(ession)?|matrix|counts?|a?data|edges|changes|gold|mi|run)(\..*)?")
_MI = "mutual information (MI), which measures any dependence between two genes' expression"
_WEIGHT_IS_MI = "The pair's MI, in nats: 0 for independent genes, and larger for a closer link."

# Each method's name in full, what it does, and what its weights are.
METHODS = {
    "clr": (
        "CLR",
        f"CLR (context likelihood of relatedness) ranks pairs by how far their {_MI}, stands out "
        "from what is usual for both genes.",
        "The pair's MI as two z-scores combined, one for each gene. Larger is stronger.",
    ),
    "mrnet": (
        "MRNET",
        f"MRNET picks each target's regulators by {_MI}, and passes over those that only repeat "
        "what others tell.",
        "The pair's MI, less what the regulator shares with better ones. Larger is stronger.",
    ),
    "aracne": (
        "ARACNE",
        f"ARACNE ranks pairs by {_MI}, and drops a link that a third gene explains better.",
        _WEIGHT_IS_MI,
    ),
    "c3net": ("C3NET", f"C3NET keeps each gene's one best partner by {_MI}.", _WEIGHT_IS_MI),
    "relnet": ("RELNET", f"A relevance network ranks pairs by {_MI}.", _WEIGHT_IS_MI),
    "consensus": (
        "consensus",
        f"The consensus method combines regressions on the regulators with {_MI}.",
        "The combined score. It has no unit, and larger is stronger.",
    ),
}
WITH_PRIOR = (
    "Known edges (a prior) guided the ranking: regulators gain targets that behave like their "
    "known ones."
)
PRIOR_WEIGHT = "The edge's chance of being real, as estimated from the prior and the data."
ANY_WEIGHT = "The score that ranks the edges."

# Each column's heading and meaning.
EDGE_COLUMNS = {
    "correlation": (
        "Correlation",
        "Spearman's, from −1 to 1. Above 0 the target rises with the regulator, as in activation; "
        "below 0 it falls, as in repression.",
    ),
    "mor": ("Mode", "Above 0 for activation, and below 0 for repression."),
    "mi": ("MI", _WEIGHT_IS_MI),
    "in_prior": ("In prior", "Whether the edge was among the known edges that the run was given."),
    "q_value": ("q-value", "The share of false links expected among pairs this significant."),
    "support": ("Support", "The share of subsamples in which the edge was found again."),
    "support_p_value": ("Support p", "The chance of so much support for a random edge."),
    "ci_statistic": ("Direct: HSIC", "The dependence that is left, given other genes."),
    "ci_p_value": ("Direct: p", "Small if the link remains given other genes. Empty if untested."),
    "ci_q_value": ("Direct: q", "That p-value, corrected for the number of edges tested."),
    "ci_p_max": ("Direct: p max", "If it is small, distrust the test of a direct link."),
    "ci_reliability": ("Direct: reliability", "Smaller for a steadier test of a direct link."),
    "ci_reliable": ("Direct: reliable", "Marks the steadiest tenth of those tests."),
}
CHANGE_COLUMNS = {  # Its other columns are only in the download.
    "change": ("Change", "What happens to the link, from the reference to the group."),
    "reference_correlation": ("In reference", "The pair's correlation in the reference."),
    "group_correlation": ("In group", "The pair's correlation in the group."),
    "difference": ("Difference", "How much higher the correlation is in the group."),
    "q_value": ("q-value", "The share of false changes expected among those this significant."),
}


def short_name(path: PathLike) -> str:
    """A file's name, with its folder if the name alone says little."""
    parts = PurePath(path).parts
    return "/".join(parts[-2 if _COMMON_NAME.fullmatch(parts[-1].lower()) else -1 :])
