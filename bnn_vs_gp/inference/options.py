"""The options of the sampler and of a comparison, validated before anything compiles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from bnn_vs_gp.backend.devices import validate_device
from bnn_vs_gp.validation import (
    Keywords,
    validate_boolean,
    validate_choice,
    validate_integer,
    validate_positive,
    validate_seed,
)

SAMPLERS = ("hmc", "slice", "plain")
# These set how long and where to compute, but not what. Any resumed run may change them.
BUDGET_OPTIONS = frozenset(
    ("target_ess", "evidence_error", "max_draws", "max_temperatures", "max_seconds")
) | {"device", "progress"}


@dataclass(frozen=True, kw_only=True)
class SamplerSettings(Keywords):
    """Stopping rules and budgets.

    Attributes:
        target_ess: Sample until every watched prediction and its square has this effective
            sample size, and R-hat is under 1.01.
        max_draws: The budget, in draws for each chain.
        max_seconds: A budget in time for the whole call. A run that it ends depends on the
            machine's speed as well as on the seed.
        chains: The number of chains. Left out: 4 on a CPU, and up to 256 on an accelerator.
        sampler: ``"hmc"``, with the readout integrated out; ``"slice"``, elliptical slice steps
            alone; or ``"plain"``, Matthews et al.'s sampler over all weights.
        evidence: Estimate the network's log evidence, and let the verdict use it.
        evidence_error: Anneal until the log evidence has this standard error, in nats.
        max_temperatures: The budget for the evidence: the longest annealing schedule.
        seed: The source of all randomness.
        device: Where to compute: cpu, gpu, tpu, or one device such as gpu:1. Left out, it is
            ``jax.default_device`` if that is set, and otherwise whichever suits the problem's size.
        progress: Whether to show progress on standard error.
    """

    target_ess: int = 1000
    max_draws: int = 20_000
    max_seconds: float | None = None
    chains: int | None = None
    sampler: str = "hmc"
    evidence: bool = True
    evidence_error: float = 0.2
    max_temperatures: int = 16_384
    seed: int = 0
    device: str | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        validated = {
            "target_ess": validate_integer("target_ess", self.target_ess),
            "max_draws": validate_integer("max_draws", self.max_draws, minimum=8, maximum=10**7),
            "sampler": validate_choice("sampler", self.sampler, SAMPLERS),
            "evidence_error": validate_positive("evidence_error", self.evidence_error),
            "max_temperatures": validate_integer(
                "max_temperatures", self.max_temperatures, minimum=2
            ),
            "seed": validate_seed("seed", self.seed),
            "evidence": validate_boolean("evidence", self.evidence),
            "device": validate_device(self.device),
            "progress": validate_boolean("progress", self.progress),
        }
        if self.chains is not None:
            validated["chains"] = validate_integer("chains", self.chains, minimum=2, maximum=1024)
        if self.max_seconds is not None:
            validated["max_seconds"] = validate_positive("max_seconds", self.max_seconds)
        vars(self).update(validated)


@dataclass(frozen=True, kw_only=True)
class Options(SamplerSettings):
    """All that ``compare`` takes besides the network and the data, with the sampler's settings.

    Attributes:
        noise_var: The noise variance of both models, in the target's own units: one value, or one
            for each target. Left out, it is fitted by the GP's marginal likelihood.
        least_noise: The lower bound on a fitted noise variance, as a share of the target's. A GP
            can fit data with no noise at all, but a finite network cannot be sampled there.
        standardize: Centre and scale the inputs and targets, using the training rows alone.
        tune: Fit the weight and bias variances by the GP's marginal likelihood too.
        gap_tolerance: The largest gap that counts as GP-like, in GP standard deviations.
        evidence_tolerance: The largest difference in log evidence that counts as GP-like, in nats.
    """

    noise_var: float | Sequence[float] | None = None
    least_noise: float = 1e-3
    standardize: bool = True
    tune: bool = False
    gap_tolerance: float = 0.3
    evidence_tolerance: float = 1.0

    # These define the posterior or the chains, so a resumed run cannot change them.
    FIXED = ("noise_var", "least_noise", "standardize", "tune", "chains", "sampler", "seed")
    FOR_GP = ("noise_var", "least_noise", "standardize", "tune", "device", "progress")

    def __post_init__(self) -> None:
        super().__post_init__()
        validated: dict[str, Any] = {
            name: validate_positive(name, getattr(self, name))
            for name in ("least_noise", "gap_tolerance", "evidence_tolerance")
        }
        for name in ("standardize", "tune"):
            validated[name] = validate_boolean(name, getattr(self, name))
        noise: Any = self.noise_var
        noise = noise.tolist() if hasattr(noise, "tolist") else noise
        if isinstance(noise, list | tuple):
            validated["noise_var"] = tuple(validate_positive("noise_var", value) for value in noise)
        elif noise is not None:
            validated["noise_var"] = validate_positive("noise_var", noise)
        vars(self).update(validated)


def inherit_fixed_options(options: Options, previous_options: Options) -> Options:
    """Return ``options`` with the fixed ones, such as ``chains``, that an earlier run resolved."""
    return replace(options, **{name: getattr(previous_options, name) for name in Options.FIXED})
