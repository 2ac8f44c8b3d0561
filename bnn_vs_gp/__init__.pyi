from .checks import InputError as InputError
from .models.network import Network as Network
from .models.prior_draws import sample_prior as sample_prior
from .models.priors import Gaussian as Gaussian
from .models.priors import Prior as Prior
from .models.priors import Stable as Stable
from .models.priors import StudentT as StudentT
