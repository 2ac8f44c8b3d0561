"""The page of a comparison: the verdict, the numbers behind it, and the figures."""

from dataclasses import replace
from typing import cast

import numpy as np

from bnn_vs_gp.formatting import format_count, format_number, format_value
from bnn_vs_gp.models.priors import as_prior
from bnn_vs_gp.report.chains import build_chain_plots
from bnn_vs_gp.report.comparison_tables import build_checks_table, build_scores_table
from bnn_vs_gp.report.densities import build_density_plots
from bnn_vs_gp.report.evidence import build_evidence_plots
from bnn_vs_gp.report.page import Note, Page, Section, Tone
from bnn_vs_gp.report.posteriors import Posteriors
from bnn_vs_gp.report.predictions import build_prediction_plots
from bnn_vs_gp.report.provenance import (
    build_data_section,
    build_settings_section,
    describe_data,
    describe_network,
    list_notes,
)
from bnn_vs_gp.results.comparison import NETWORK_NAME, ComparisonResult


def build_comparison_page(result: ComparisonResult) -> Page:
    """Describe a comparison's report. Nothing is drawn until a renderer asks for it."""
    network, posteriors = result.settings["network"], Posteriors.from_result(result)
    prior = as_prior(network["prior"])
    notes = [prior.describe()] * (prior.name != "gaussian") + list_notes(result)
    prediction_plots, chain_plots = (
        [replace(plot, is_converged=result.has_converged(NETWORK_NAME)) for plot in plots]
        for plots in (
            [*build_prediction_plots(posteriors), *build_density_plots(posteriors)],
            build_chain_plots(posteriors),
        )
    )
    sections = [
        Section("Side by side", [build_scores_table(posteriors), *map(Note, notes)]),
        Section("Behind the verdict", [build_checks_table(result)]),
        Section("Predictions", prediction_plots),
        Section("Evidence", build_evidence_plots(posteriors)),
        Section("Chains", [_describe_sampling(result), *chain_plots], detail=True),
        Section("What was fitted", [_describe_fit(result)]),
        build_data_section(result),
        build_settings_section(result),
    ]
    return Page(
        title=f"Network against GP on {result.stored_data.name}",
        subtitle=f"{describe_network(network)}; {describe_data(result)}",
        badge=result.verdict,
        headline=result.sentence,
        tone=cast(Tone, result.verdict),
        sections=sections,
    )


def _describe_sampling(result: ComparisonResult) -> str:
    chains = format_count(len(result.sample_stats.diverging), "chain")
    draws = format_count(result.assessment.draws, "draw")
    ess = format_number(result.assessment.log_likelihood_ess, 1)
    text = f"{chains} made {draws} each. The log likelihood's effective sample size is {ess}."
    if (evidence := result.evidence) is not None:
        text += (
            f" Annealing took {format_count(evidence.temperatures, 'temperature')} and "
            f"{format_count(evidence.gradients, 'gradient')}."
        )
    return text


def _describe_fit(result: ComparisonResult) -> str:
    noise_vars, fitted_names = np.atleast_1d(result.noise_var), result.fitted_names
    noise_var = noise_vars if np.ptp(noise_vars) else noise_vars[0]
    given_noise = f"The noise variance, {format_value(noise_var)}, was given."
    if not fitted_names:
        return f"Nothing was fitted. {given_noise}"
    values = result.settings["network"] | {"noise_var": noise_var}
    assignments = ", ".join(f"{name} = {format_value(values[name])}" for name in fitted_names)
    models = "every model" if result.methods else "both models"
    text = (
        f"Fitted by the GP's marginal likelihood, and used for {models}: {assignments}. Fitting on "
        "the GP favours the GP, so the network might do better with values of its own."
    )
    return text if "noise_var" in fitted_names else f"{text} {given_noise}"
