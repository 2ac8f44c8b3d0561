"""The report that reproduces Matthews et al. (2018) and Lee et al. (2018)."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.formatting import format_number, format_with_error
from bnn_vs_gp.report import panels, style
from bnn_vs_gp.report.comparison import build_comparison_page
from bnn_vs_gp.report.convergence import mark_unconverged
from bnn_vs_gp.report.layout import create_figure
from bnn_vs_gp.report.lee import build_lee_page
from bnn_vs_gp.report.page import Block, Cell, Note, Page, Plot, Section, Table
from bnn_vs_gp.report.prior import build_prior_page, build_rates_table
from bnn_vs_gp.report.provenance import build_settings_section, describe_network
from bnn_vs_gp.results.comparison import NETWORK_NAME
from bnn_vs_gp.results.paper import FIGURE_PROBLEMS, PublishedValue, ReproductionResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MISMATCH_NOTE = (
    "The printed figure compares a mismatched pair: its GP had first-layer variance 1.0 and its "
    "network 0.8, as the authors' repository notes. On XOR a finite network follows the data more "
    "closely than its own GP does, and so does a GP with the larger variance. The two effects "
    "nearly cancel, so the printed means agree better, and the printed evidences worse, than those "
    "of the network and its true limit."
)


def build_paper_page(result: ReproductionResult) -> Page:
    """Return the page of published against reproduced values, and then the figures in order."""
    settings = result.settings
    convergence_notes = [
        Note(f"The run on {name} did not converge. {comparison.reason}")
        for name, comparison in result.comparisons.items()
        if not comparison.converged
    ]
    blocks: list[Block] = [*convergence_notes, _build_table(result), Note(_MISMATCH_NOTE)]
    figures = _build_matthews_blocks(result) | _build_lee_blocks(result)
    return Page(
        title="Matthews et al. (2018), reproduced" + " (quick version)" * settings["quick"],
        subtitle=f"Posteriors are of a {describe_network(settings['network'])}, with noise "
        f"variance {settings['noise_var']}",
        headline=_write_headline(result),
        tone="undecided" if convergence_notes else "neutral",
        sections=[
            Section("Published and reproduced", blocks),
            *(Section(title, content, detail=True) for title, content in figures.items()),
            build_settings_section(result),
        ],
    )


def _build_matthews_blocks(result: ReproductionResult) -> dict[str, list[Block]]:
    """Return the blocks of figures 2 to 5, by section title."""
    line, xor, teacher = result.comparisons.values()
    teacher_plots = build_comparison_page(teacher).plots
    xor_caption = (
        "Posterior means on XOR, whose training points are the crosses, and the log weights of the "
        "network's annealing runs beside the GP's log evidence. The network is the same in both "
        "rows; only the GP differs."
    )
    is_xor_converged = xor.has_converged(NETWORK_NAME, evidence=True)
    return {
        "Figure 2: priors approach the GP": [
            replace(build_prior_page(result.prior).plots["mmd"], name="figure-2"),
            build_rates_table(result.prior),
        ],
        "Figure 3: posteriors on a line": [
            line.sentence,
            replace(build_comparison_page(line).plots["predictions"], name="figure-3"),
        ],
        "Figure 4: XOR, as printed and matched": [
            f"Matched: {xor.sentence}",
            Plot("figure-4", xor_caption, partial(_draw_xor, result), is_xor_converged),
        ],
        "Figure 5: predictions of a random network's data": [
            teacher.sentence,
            replace(teacher_plots["log-densities"], name="figure-5-log-densities"),
            replace(teacher_plots["marginal"], name="figure-5-marginal"),
        ],
    }


def _build_lee_blocks(result: ReproductionResult) -> dict[str, list[Block]]:
    """Return the blocks of Lee et al.'s experiments, by section title."""
    if result.lee is None:
        return {"Lee et al.'s experiments": ["These need MNIST: give its directory with --mnist."]}
    page = build_lee_page(result.lee)
    sections = (section for section in page.sections if not section.detail)
    return {
        page.title: [page.headline, *(block for section in sections for block in section.blocks)]
    }


def _write_headline(result: ReproductionResult) -> str:
    law = result.prior.curves["identity"][3].law
    printed, matched = (
        value.reproduced for value in result.published_values if "absolute" in value.quantity
    )
    return (
        "At depth 3, the squared MMD between the priors falls with width at the rate "
        f"{format_with_error(law.rate, law.rate_se)}. On XOR, the posterior means differ by "
        f"{printed:.3f} on average for the paper's mismatched pair, and by {matched:.3f} for the "
        "network and its own GP."
    )


def _has_converged(result: ReproductionResult, value: PublishedValue) -> bool:
    """Return whether a reproduced value has converged. The GP's values are exact."""
    if value.figure not in FIGURE_PROBLEMS or value.quantity.startswith("GP's"):
        return True
    comparison = result.comparisons[FIGURE_PROBLEMS[value.figure]]
    return comparison.has_converged(NETWORK_NAME, evidence="evidence" in value.quantity)


def _build_cell(value: float | None, se: float | None, is_converged: bool = True) -> Cell:
    digits = 5 if value and abs(value) > 1 else 4
    text = format_with_error(value, se) if se else format_number(value, digits)
    return Cell(mark_unconverged(text, is_converged), value)


def _build_table(result: ReproductionResult) -> Table:
    return Table(
        [
            [
                value.figure,
                value.quantity,
                _build_cell(value.published, value.published_se),
                _build_cell(value.reproduced, value.reproduced_se, _has_converged(result, value)),
            ]
            for value in result.published_values
        ],
        "Published values are from the papers and from the results that Matthews et al. released "
        "with their code; a dash means that there is none. Errors are one standard error, and for "
        "a mean absolute difference a bound on it. Both published differences include the "
        "Monte Carlo error of the authors' chains, and are larger than the true ones.",
        header=["Figure", "Quantity", "Published", "Reproduced"],
    )


def _draw_xor(result: ReproductionResult) -> Figure:
    xor = result.comparisons["xor"]
    assert xor.evidence is not None
    data, network = xor.stored_data, xor.bnn
    gps = {"As printed": result.printed_gp, "Matched": xor.gp}
    max_mean = np.abs(network.mean).max()
    max_difference = max(np.abs(network.mean - gp.mean).max() for gp in gps.values())

    figure, grid = create_figure(2, 4, height=4.1, sharex="col", width_ratios=[1, 1, 1, 1.2])
    for row, (label, gp) in zip(grid, gps.items(), strict=True):
        surfaces = {
            "Network": (network.mean, max_mean, style.SEQUENTIAL),
            "GP": (gp.mean, max_mean, style.SEQUENTIAL),
            "Network − GP": (network.mean - gp.mean, max_difference, style.DIVERGING),
        }
        images = []
        for axes, (title, (values, limit, cmap)) in zip(row, surfaces.items(), strict=False):
            images.append(
                panels.draw_surface(axes, data.x_test, values, cmap=cmap, vmin=-limit, vmax=limit)
            )
            axes.plot(*data.x_train.T, "P", ms=5, mfc="white", mec=style.INK, mew=0.4)
            axes.set(title=title, xticks=[-1, 1], yticks=[-1, 1] if axes is row[0] else [])
        row[0].set_ylabel(f"{label}\n$x_2$")

        row[3].hist(xor.evidence.log_weights, 12, density=True, color=style.NETWORK, alpha=0.3)
        row[3].axvline(network.log_evidence, **style.NETWORK_STYLE.line_options)
        row[3].axvline(gp.log_evidence, **style.GP_STYLE.line_options)
        row[3].set(title="Evidence", yticks=[])
        row[3].spines["left"].set_visible(False)
    add_colorbar = partial(figure.colorbar, location="bottom", pad=0.02)
    add_colorbar(images[0], ax=grid[:, :2], label="Posterior mean", ticks=[-1, 0, 1], aspect=32)
    add_colorbar(images[2], ax=grid[:, 2], label="Difference", aspect=15)
    grid[1, 3].set_xlabel("Log weight (nats)")
    grid[1, 3].locator_params(axis="x", nbins=3)
    figure.legend(*grid[1, 3].get_legend_handles_labels(), loc="lower right")
    for axes in grid[1, :3]:
        axes.set_xlabel("$x_1$")
    return figure
