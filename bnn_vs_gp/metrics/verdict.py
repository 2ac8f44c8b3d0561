"""The verdict: gp-like, differs or undecided, and the same in plain words."""

from collections.abc import Sequence
from typing import NamedTuple

from bnn_vs_gp.formatting import format_with_error


class Distance(NamedTuple):
    """One measure of how far the network is from its GP. Only the size of ``value`` counts."""

    value: float
    se: float
    tolerance: float

    @property
    def is_within(self) -> bool:
        """Whether it is under its tolerance with two standard errors to spare."""
        return abs(self.value) + 2 * self.se < self.tolerance

    @property
    def is_beyond(self) -> bool:
        """Whether it is over its tolerance by two standard errors."""
        return abs(self.value) - 2 * self.se > self.tolerance


class Verdict(NamedTuple):
    """The verdict, the finding in plain words, and if undecided, why and what to raise."""

    verdict: str
    sentence: str
    reason: str = ""


def decide_verdict(
    gap: Distance,
    evidence: Distance | None = None,
    predictive: tuple[float, float] | None = None,
    faults: Sequence[str] = (),
    objection: str = "",
) -> Verdict:
    """Decide whether the network behaves like its GP.

    Args:
        gap: The gap between the posteriors.
        evidence: The network's log evidence minus the GP's, if it was computed.
        predictive: The network's mean log predictive density minus the GP's, and its error.
        faults: Why the run has not converged, and what to do. Any fault withholds the verdict.
        objection: Why the data cannot support ``gp-like``, if so. It withholds that verdict.
    """
    if faults:
        reason = " ".join(faults)
        return Verdict("undecided", f"There is no verdict yet. {reason}", reason)

    distances = [gap] if evidence is None else [gap, evidence]
    measured = _describe_distances(gap, evidence)
    if any(distance.is_beyond for distance in distances):
        sentence_prefix = "This network differs from its Gaussian process"
        return Verdict("differs", f"{sentence_prefix}: {measured}. {_describe_ranking(predictive)}")
    if all(distance.is_within for distance in distances):
        if objection:
            sentence = f"The data cannot show that this network is GP-like: {measured}. {objection}"
            return Verdict("undecided", sentence, objection)
        return Verdict("gp-like", f"This network behaves like its Gaussian process: {measured}.")

    close = "is within two standard errors of its tolerance"
    reasons = [] if gap.is_within else [f"The gap {close}: raise target_ess."]
    if evidence is not None and not evidence.is_within:
        reasons += [
            f"The difference in log evidence {close}: lower evidence_error, and raise "
            "max_temperatures if that budget ends first."
        ]
    reason = " ".join(reasons)
    return Verdict("undecided", f"It is too close to call: {measured}. {reason}", reason)


def _describe_distances(gap: Distance, evidence: Distance | None) -> str:
    text = (
        f"the two posteriors lie {format_with_error(gap.value, gap.se)} GP standard deviations "
        f"apart (tolerance {gap.tolerance:g})"
    )
    if evidence is not None:
        text += (
            f", and the network's log evidence is "
            f"{format_with_error(abs(evidence.value), evidence.se)} "
            f"nats {'above' if evidence.value > 0 else 'below'} the GP's "
            f"(tolerance {evidence.tolerance:g})"
        )
    return text


def _describe_ranking(predictive: tuple[float, float] | None) -> str:
    if predictive is None:
        return "Telling which predicts better takes at least two test rows with targets."
    difference, se = predictive
    if abs(difference) <= 2 * se:
        return (
            "Neither predicts clearly better: the network's log density at a test point is "
            f"{format_with_error(difference, se, sign=True)} nats from the GP's."
        )
    return (
        f"The {'network' if difference > 0 else 'GP'} predicts better, by "
        f"{format_with_error(abs(difference), se)} nats a test point."
    )
