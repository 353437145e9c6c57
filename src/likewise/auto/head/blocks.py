"""Work a block of rows at a time, so that no kernel is ever rows x landmarks."""

BLOCK_ROWS = 4096


def blocks(rows: int) -> list[slice]:
    return [slice(start, start + BLOCK_ROWS) for start in range(0, rows, BLOCK_ROWS)]
