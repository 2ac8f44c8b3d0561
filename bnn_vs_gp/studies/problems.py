"""The problems of Matthews et al. by name, and data from a problem's name or a path."""

from pathlib import Path

from bnn_vs_gp.data import problems
from bnn_vs_gp.data.dataset import Dataset
from bnn_vs_gp.data.options import DataOptions
from bnn_vs_gp.data.source import read_data
from bnn_vs_gp.models.generative.prior_draws import sample_prior
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.studies.presets import PAPER_NETWORK, PROBLEMS, is_problem, normalize_problem_name
from bnn_vs_gp.validation import InputError, validate_choice


def paper_network(width: int = 50, depth: int = 3) -> Network:
    """The ReLU network of Matthews et al., in this package's convention."""
    return Network(width=width, depth=depth, **PAPER_NETWORK)


def problem(name: str, *, seed: int = 0) -> Dataset:
    """One of the problems of Matthews et al.

    The paper compares on them with ``paper_network()``, ``noise_var=0.1`` and
    ``standardize=False``.

    Args:
        name: ``"line"``, ``"xor"``, ``"teacher"`` or ``"smooth-xor"``.
        seed: Picks the data of the last two, which are random.
    """
    name = validate_choice("The problem's name", normalize_problem_name(name), PROBLEMS)
    if name == "teacher":
        return problems.make_teacher_problem(
            lambda x: sample_prior(paper_network(), x, 1, seed)[0], seed
        )
    if name == "smooth-xor":
        return problems.make_smooth_xor_problem(seed)
    return problems.make_line_problem() if name == "line" else problems.make_xor_problem()


def read_source(source: str | Path | Dataset, options: DataOptions) -> Dataset:
    """Return the rows that ``options`` select from a path, an image set, a problem or a Dataset."""
    if isinstance(source, Dataset):
        data = source
    elif is_problem(source):
        data = problem(str(source), seed=options.split_seed)
    else:
        return read_data(source, options)
    return data.subsample(
        options.train_rows,
        options.test_rows,
        options.split_seed,
        balance_classes=options.balance_classes,
    )


def check_arguments(caller: str, net: object, data: object) -> None:
    """Refuse anything but a network and then its data."""
    if not isinstance(net, Network) or not isinstance(data, Dataset):
        raise InputError(
            f"{caller} takes a Network and then a Dataset, from Dataset(...), read_table(...) or "
            f"problem(...); not {type(net).__name__} and {type(data).__name__}."
        )
