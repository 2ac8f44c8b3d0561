"""The time to a given error in the log evidence, against tempered SMC."""

import time

import numpy as np
import peers
import problems
from table import format_number, print_header, print_row

# For each problem: the error to reach, the error of the reference run, and the seeds.
GOALS = {"xor": (0.04, 0.008, 8), "smooth-xor": (0.2, 0.04, 3), "diabetes": (0.2, 0.04, 3)}
# SMC's population doubles until it reaches the goal, or has taken this many times our time.
PARTICLES, MAX_TIME_RATIO = 16 * 2 ** np.arange(8), 10


def run_ours(problem, error, seed):
    """The short sampling run that the reverse annealing starts from is timed too."""
    start = time.perf_counter()
    result = problem.sample_posterior(seed, target_ess=100, evidence_error=error).evidence
    return result, time.perf_counter() - start


def measure_error(estimate_evidence, seeds, reference):
    values, seconds = np.array([estimate_evidence(seed) for seed in range(1, seeds + 1)]).T
    return np.sqrt(np.mean((values - reference) ** 2)), seconds.mean()


def main(names):
    print_header(
        "Problem; Reference; Goal; Our error; Our time; SMC particles; Its error; Its time; Ratio"
    )
    for name in (name for name in names if name in GOALS):
        problem, (goal, fine, seeds) = problems.load_problem(name), GOALS[name]
        reference, _ = run_ours(problem, fine, 0)

        def estimate_evidence(seed, problem=problem, goal=goal):
            result, seconds = run_ours(problem, goal, seed)
            return result.log_evidence, seconds

        error, seconds = measure_error(estimate_evidence, seeds, reference.log_evidence)
        for particles in PARTICLES:
            smc = peers.build_smc(problem, particles)
            its_error, its_seconds = measure_error(smc, seeds, reference.log_evidence)
            if its_error <= goal or its_seconds > MAX_TIME_RATIO * seconds:
                break
        print_row(
            *(name, f"{reference.log_evidence:.3f} ± {reference.se:.3f}", goal),
            *(f"{error:.3f}", f"{seconds:.2f} s"),
            *(f"{particles} a core", f"{its_error:.3f}", f"{its_seconds:.1f} s"),
            "> " * bool(its_error > goal) + format_number(its_seconds / seconds),
        )
