from .encoder import Encoder as Encoder
from .loading import encode_input_frames as encode_input_frames
from .loading import load_files as load_files
from .loading import load_frames as load_frames
