from .gram import Gram as Gram
from .recursion import build_pairs as build_pairs
from .recursion import compute_covariance as compute_covariance
from .recursion import compute_variance as compute_variance
