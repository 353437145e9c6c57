"""Work a block of rows at a time, so that memory does not grow with them."""

BLOCK_ROWS = 1024


def blocks(rows: int) -> list[slice]:
    return [slice(start, start + BLOCK_ROWS) for start in range(0, rows, BLOCK_ROWS)]
