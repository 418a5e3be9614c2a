"""The limits on a file of updates. They keep a small file from taking much time or memory."""

from ...errors import LimitExceeded
from ...settings import MB

MOST_COLUMNS = 5000
LONGEST_CELL = 128 * 1024  # The same as the csv module's.
LONGEST_ROW = MB
LONGEST_COLUMN_NAME = 500  # A handler gets it again with every row.
# Each row costs time for each column, even if it ends early. A few missing cells in a row do not count.
MOST_MISSING_CELLS = 20_000_000
FEW_MISSING_CELLS = 100

# A JSON object is read into memory whole, where a value takes about 100 bytes.
LONGEST_JSON = 16 * MB
MOST_JSON_VALUES = 1_000_000
# ijson crashes the process on an integer of over 4,300 digits, which may lie in two pieces of the file.
MOST_DIGITS = 2000

# A million rows unpack to about 300 MB, which is 10 to 20 times their packed size.
LARGEST_UNPACKED = 1024 * MB
MOST_EXPANSION = 100
ALWAYS_UNPACKED = 4 * MB
ALWAYS_READ = 64 * MB
LARGEST_TEXTS = 256 * MB
MOST_ROWS = 1_048_576  # The same as Excel's.
MOST_STYLES = 100_000
MOST_MERGES = 500_000
MOST_SHEETS = 1000
DEEPEST_XML = 64
LONGEST_TAG = MB


def too_many(what: str, most: int, where: str = "it") -> LimitExceeded:
    return LimitExceeded(f"{where} has more than {most:,} {what}")
