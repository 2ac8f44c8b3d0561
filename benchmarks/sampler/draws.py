"""Effective draws a second, against NUTS and MCLMC."""

import sys
import time

import numpy as np
import peers
import problems
from arviz_stats.base import array_stats
from numpyro.infer.util import log_likelihood
from peers import Draws
from table import format_number, print_header, print_row

import bnn_vs_gp as bg
from bnn_vs_gp.inference.mcmc.diagnostics import compute_ess, compute_rhat
from bnn_vs_gp.inference.sampler.draws import draw_weights

SEEDS, PILOT = (1, 2, 3), 0
# Only Yacht's slow log likelihood reaches this.
MAX_DRAWS = 3072
# For each problem: our target ESS, a peer's gradients in each chain, and the caps on NUTS's tree
# depth at which its tuning starts, on all weights and without the readout.
BUDGETS = {
    "xor": (4000, 16_000, (5, 4)),
    "teacher": (4000, 12_000, (4, 2)),
    "smooth-xor": (2000, 24_000, (6, 4)),
    "snelson": (1000, 48_000, (7, 6)),
    "yacht": (1000, 64_000, (8, 7)),
    "diabetes": (1000, 24_000, (5, 5)),
    "xor-500": (4000, 1_000, (4, 3)),
}
UNCAPPED_ITERATIONS = {"xor": 600, "teacher": 600, "smooth-xor": 300, "diabetes": 300}


def run_ours(problem, target_ess, seed):
    """The whole call is timed: warm-up, draws, predictions and ArviZ's checks."""
    start = time.perf_counter()
    posterior = problem.sample_posterior(
        seed, target_ess=target_ess, max_draws=MAX_DRAWS, evidence=False
    )
    seconds = time.perf_counter() - start
    return Draws(posterior.draws.f[..., 0], posterior.stats["log_likelihood"], seconds), posterior


def get_watched_values(draws):
    return np.concatenate([draws.f, draws.f**2], axis=-1)


def compute_speed(draws):
    return (
        compute_ess(get_watched_values(draws)) / draws.seconds
        if np.isfinite(draws.f).all()
        else 0.0
    )


def compute_merit(draws):
    """`compute_speed`, but the log likelihood needs a fifth of that ESS, as it does for us."""
    return min(compute_speed(draws), 5 * compute_ess(draws.log_likelihood) / draws.seconds)


def tune_nuts(problem, collapsed, gradients, start):
    """Move the cap on the tree's depth while that helps, then try a diagonal mass matrix."""

    def run_pilot(depth, adapt_mass):
        run = peers.build_nuts(problem, collapsed, depth, adapt_mass, gradients // 2**depth)
        score = compute_merit(run(PILOT))
        print(f"  NUTS {collapsed=} {depth=} {adapt_mass=}: {score:.3g}", file=sys.stderr)
        return score, depth, adapt_mass, run

    best = run_pilot(start, False)
    for move in (1, -1):
        while 1 <= best[1] + move <= 10 and (other := run_pilot(best[1] + move, False)) > best:
            best = other
        if best[1] != start:
            break
    _, depth, adapt_mass, run = max(best, run_pilot(best[1], True))
    return f"depth {depth}, {'diagonal' if adapt_mass else 'unit'} mass", run


def summarize_draws(f, log_likelihoods):
    """The means, the standard deviations and the mean log likelihood, and their errors."""
    f, parts = np.moveaxis(f, -1, 0), []
    for values, method in [(f, "mean"), (f, "sd"), (log_likelihoods[None], "mean")]:
        value = values.mean((1, 2)) if method == "mean" else values.std((1, 2))
        parts.append([value, array_stats.mcse(values, method=method)])
    return np.concatenate(parts, axis=1)


def tune_mclmc(problem, gradients, long_run):
    """The largest step, on a ladder of ratio sqrt(2), that is within 4 errors of the exact run."""
    net, data, noise_var = problem
    weights = draw_weights(problem.build_model(), data, long_run.state, 400, PILOT)
    exact = log_likelihood(bg.bnn, weights, net, data.x_train, data.y_train, noise_var=noise_var)
    exact = np.asarray(exact["y"], float).sum((1, 2)).reshape(-1, peers.CHAINS).T
    expected, expected_se = summarize_draws(long_run.draws.f[..., 0], exact)

    run, trials = peers.build_mclmc(problem, gradients), []
    for step in 2 / problem.stiffness**0.5 * 2 ** (-np.arange(6) / 2):
        draws = run(PILOT, step, 2.0)
        result, se = summarize_draws(draws.f, draws.log_likelihood)
        bias = np.nan_to_num(
            np.max(np.abs(result - expected) / np.hypot(se, expected_se)), nan=np.inf
        )
        print(
            f"  MCLMC step {step:.2g}: {compute_speed(draws):.3g}, {bias:.1f} errors off",
            file=sys.stderr,
        )
        trials.append((bias, step))
        if bias < 4:
            break
    bias, step = min(trials)
    lifetime = (
        2.0 if bias >= 4 or compute_merit(draws) > compute_merit(run(PILOT, step, 1.0)) else 1.0
    )
    label = f"step {step:.2g}, L {lifetime:g}" + ("" if bias < 4 else ", no step agrees")
    return label, lambda seed: run(seed, step, lifetime)


def generate_samplers(name, problem):
    """Each sampler's name, its settings, and a function from a seed to `Draws`."""
    target_ess, gradients, depths = BUDGETS[name]
    _, long_run = run_ours(problem, 2 * target_ess, PILOT)
    yield "**bnn-vs-gp**", "defaults", lambda seed: run_ours(problem, target_ess, seed)[0]
    yield "NUTS, all weights", *tune_nuts(problem, False, gradients, depths[0])
    yield "NUTS, no readout", *tune_nuts(problem, True, gradients, depths[1])
    if iterations := UNCAPPED_ITERATIONS.get(name):
        run = peers.build_nuts(problem, True, 10, False, iterations)
        yield "NUTS, no readout", "uncapped, unit mass", run
    if name != "xor-500":
        yield "MCLMC", *tune_mclmc(problem, gradients, long_run)


def main(names):
    print_header("Problem; Sampler; Settings; ESS/s; Range; R-hat; Log lik. ESS/s; Ours ÷ it", 3)
    for name in names:
        if (problem := problems.load_problem(name)) is None:
            continue
        our_speed = None
        for sampler, settings, run in generate_samplers(name, problem):
            runs = [run(seed) for seed in SEEDS]
            low, middle, high = sorted(map(compute_speed, runs))
            our_speed = our_speed or middle
            worst = np.median(
                [max(compute_rhat(d.f), compute_rhat(d.log_likelihood)) for d in runs]
            )
            likelihood = np.median([compute_ess(d.log_likelihood) / d.seconds for d in runs])
            speeds, ratio = (
                (format_number(middle), f"{format_number(low)}–{format_number(high)}"),
                format_number(our_speed / middle),
            )
            print_row(
                name, sampler, settings, *speeds, f"{worst:.3f}", format_number(likelihood), ratio
            )
