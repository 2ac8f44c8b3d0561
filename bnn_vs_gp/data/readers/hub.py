"""Image sets by name, from the Hugging Face Hub."""

from pathlib import Path

from bnn_vs_gp.data.names import normalize_name
from bnn_vs_gp.validation import InputError

# Each repository holds Parquet files of encoded images and their labels.
IMAGE_SETS = {
    "mnist": "ylecun/mnist",
    "fashionmnist": "zalando-datasets/fashion_mnist",
    "cifar10": "uoft-cs/cifar10",
}


def download_image_set(name: str) -> Path:
    """Return the directory of the image set ``name``, which is downloaded on first use."""
    if (repository := IMAGE_SETS.get(normalize_name(name).replace("-", ""))) is None:
        raise InputError(f"There is no file or directory {name!r}.")
    try:
        from huggingface_hub import snapshot_download  # noqa: PLC0415
    except ImportError:
        raise InputError(
            f"To fetch {name}, install bnn-vs-gp[images]. Or pass the directory of a local copy."
        ) from None
    try:
        return Path(snapshot_download(repository, repo_type="dataset", allow_patterns="*.parquet"))
    except Exception as error:  # The client's errors share no base class.
        raise InputError(
            f"Cannot fetch {name} ({type(error).__name__}: {error}). "
            "Pass the directory of a local copy."
        ) from error
