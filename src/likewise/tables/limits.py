"""How much a file may hold. Past a limit, reading stops at once."""

from likewise.errors import InputError

CELL_CHARACTERS = 5_000_000
COLUMNS = 16_384
NESTING = 100
UNPACKED_BYTES = 2_000_000_000  # of a gzip file
WORKBOOK_BYTES = 2_000_000_000  # unpacked
WORKBOOK_CELLS = 50_000_000
# Excel's own.
SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
SHEET_NAME_CHARACTERS = 31
SHEET_CELL_CHARACTERS = 32_767


def past_limit(where: str, name: str, limit: int, advice: str) -> InputError:
    return InputError(f"{where[0].upper()}{where[1:]} is past the limit on {name}, which is {limit:,}. {advice}")
