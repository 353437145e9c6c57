"""Make a formula point at the same cells after title rows, margins, or other rows and columns were left out."""

import re

from openpyxl.formula.tokenizer import Token, Tokenizer, TokenizerError
from openpyxl.utils.cell import column_index_from_string, get_column_letter

from likewise.tables.table import Table

CORNER = re.compile(r"(\$?)([A-Z]{1,3})(\$?)(\d*)", re.IGNORECASE)
DEPENDS_ON_PLACE = re.compile(r"\b(ROW|COLUMN|INDIRECT|OFFSET)\(", re.IGNORECASE)


class Moves:
    """From the cells of a table's worksheet to those of its output. None stands for what is no longer there."""

    def __init__(self, table: Table) -> None:
        origins = {place: column.origin for place, column in enumerate(table.columns, 1) if column.origin}
        first = next(iter(origins.values()), None)
        self.sheet = table.sheet
        self.places = {origin.place: place for place, origin in origins.items()}
        self.rows = {old: new for new, old in enumerate([first.header, *first.rows], 1)} if first else {}
        # Where every row is there and in order, they have all moved up by this many.
        self.shift = first.header - 1 if first and isinstance(first.rows, range) else None

    def formula(self, formula: str, in_place: bool) -> str | None:
        if formula.startswith("{"):
            inner = self.formula(formula[1:-1], in_place)
            return inner and f"{{{inner}}}"
        if DEPENDS_ON_PLACE.search(formula) and not (in_place and self.shift == 0):
            return None
        try:
            tokens = Tokenizer(formula).items
        except (TokenizerError, IndexError):
            return None
        parts = [self.reference(token.value) if token.subtype == Token.RANGE else token.value for token in tokens]
        return None if None in parts or not parts else "=" + "".join(filter(None, parts))

    def reference(self, reference: str) -> str | None:
        """Such as B2, $B$2:C9 or B:B. A name, or a cell of another sheet, has no new place."""
        sheet, _, area = reference.rpartition("!")
        corners = [match for corner in area.split(":") if (match := CORNER.fullmatch(corner))]
        if sheet.strip("'").replace("''", "'") not in ("", self.sheet) or len(corners) != area.count(":") + 1:
            return None
        places = [column_index_from_string(corner[2]) for corner in corners]
        if any(place not in self.places for place in range(min(places), max(places) + 1)):
            return None
        moved = []
        for place, corner in zip(places, corners, strict=True):
            row = self._row(corner[4], [other[4] for other in corners])
            if row is None:
                return None
            moved.append(f"{corner[1]}{get_column_letter(self.places[place])}{corner[3]}{row}")
        return ":".join(moved)

    def _row(self, row: str, all_rows: list[str]) -> int | str | None:
        if not row:  # a whole column, unless it stands alone as a name
            return "" if self.shift is not None and len(all_rows) > 1 else None
        if self.shift is not None:
            return int(row) - self.shift if int(row) > self.shift else None
        return self.rows.get(int(row)) if len(set(all_rows)) == 1 else None
