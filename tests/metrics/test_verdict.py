import math

import pytest

from bnn_vs_gp.metrics.verdict import Distance, decide_verdict


@pytest.mark.parametrize(
    ("gap", "evidence", "verdict"),
    [
        ((0.25, 0.02), None, "gp-like"),
        ((0.25, 0.02), (-0.7, 0.1), "gp-like"),
        ((0.25, 0.03), (0.0, 0.1), "undecided"),
        ((0.35, 0.03), None, "undecided"),
        ((0.35, 0.02), (0.0, 0.1), "differs"),
        ((0.35, 0.02), (1.0, 0.1), "differs"),
        ((0.10, 0.02), (-0.9, 0.1), "undecided"),
        ((0.10, 0.02), (1.1, 0.1), "undecided"),
        ((0.10, 0.02), (1.3, 0.1), "differs"),
        ((0.30, 0.02), (-1.3, 0.1), "differs"),
        ((math.nan, 0.02), None, "undecided"),
        ((0.10, 0.02), (0.0, math.inf), "undecided"),
    ],
)
def test_a_verdict_needs_two_standard_errors(gap, evidence, verdict):
    actual = decide_verdict(Distance(*gap, 0.3), evidence and Distance(*evidence, 1.0))
    assert actual.verdict == verdict
    assert bool(actual.reason) == (verdict == "undecided")


@pytest.mark.parametrize("gap", [0.0, 5.0])
def test_a_fault_withholds_even_a_clear_verdict(gap):
    actual = decide_verdict(Distance(gap, 0.001, 0.3), faults=["Raise max_draws."])
    assert actual.verdict == "undecided"
    assert "Raise max_draws." in actual.sentence


def test_a_close_call_names_what_to_raise():
    by_gap = decide_verdict(Distance(0.3, 0.1, 0.3), Distance(0, 0.1, 1)).reason
    by_evidence = decide_verdict(Distance(0, 0.1, 0.3), Distance(1, 0.1, 1)).reason
    assert ("target_ess" in by_gap, "evidence_error" in by_gap) == (True, False)
    assert ("target_ess" in by_evidence, "evidence_error" in by_evidence) == (False, True)


@pytest.mark.parametrize(
    ("difference", "expected_text"),
    [(0.3, "The network predicts better"), (-0.3, "The GP predicts better"), (0.15, "Neither")],
)
def test_models_that_differ_are_ranked_by_their_predictions(difference, expected_text):
    assert expected_text in decide_verdict(Distance(1, 0.01, 0.3), None, (difference, 0.1)).sentence
