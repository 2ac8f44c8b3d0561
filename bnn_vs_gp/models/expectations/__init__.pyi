from .angles import compute_arc_cosine as compute_arc_cosine
from .angles import compute_arcsin as compute_arcsin
from .angles import compute_correlation as compute_correlation
from .angles import compute_cosine as compute_cosine
from .logistic import average_over_scales as average_over_scales
