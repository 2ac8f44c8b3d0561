"""The stated limits. Input past one is refused before anything large is allocated."""

MAX_ROWS = 5_000_000
MAX_COLUMNS = 100_000
MAX_FILE_BYTES = 2_000_000_000
MAX_WIDTH = 1_000_000
MAX_DEPTH = 1_000
MAX_SUITE_JOBS = 100_000
