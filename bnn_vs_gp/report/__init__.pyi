from . import canvas as canvas
from . import terminal as terminal
