"""Confidence intervals for scores and rates."""

from torch import Tensor

Z_95 = 1.959964


def mean_interval(*groups: Tensor, distinct: float = 1.0) -> tuple[float, float]:
    """A 95% interval for the mean of the groups' means, from independent samples in 0..1.

    As in Agresti and Coull's interval, about two samples of 0 and two of 1 are added first, so
    that it keeps a width when every sample is the same.

    Args:
        groups: Each one's samples.
        distinct: The share of the samples that are not repeats. A repeat is no new evidence.
    """
    added = Z_95**2 / 2 / len(groups)
    centre = variance = 0.0
    for samples in groups:
        count = distinct * len(samples) + 2 * added
        mean = (distinct * float(samples.double().sum()) + added) / count
        mean_square = (distinct * float(samples.double().square().sum()) + added) / count
        centre += mean / len(groups)
        variance += (mean_square - mean**2) / count / len(groups) ** 2
    margin = Z_95 * variance**0.5
    return max(0.0, centre - margin), min(1.0, centre + margin)
