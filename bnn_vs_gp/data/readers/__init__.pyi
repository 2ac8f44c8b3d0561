from .files import decode_text as decode_text
from .files import read_bytes as read_bytes
from .hub import download_image_set as download_image_set
from .image_files import is_array_source as is_array_source
from .image_files import read_parts as read_parts
from .pillow import decode_image as decode_image
