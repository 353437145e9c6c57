"""What --ray cannot do, said before anything starts."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from likewise.errors import InputError
from likewise.options import Options
from likewise.tables.pieces import Pieces


def checked_pieces(table: Any, output: Path | None, options: Options) -> Pieces:
    if not find_spec("ray"):
        raise InputError("--ray needs Ray. In likewise's folder, run: pip install '.[ray]'")
    path = Path(table).expanduser() if isinstance(table, str | os.PathLike) else None
    if path is None or (path.is_file() and path.suffix.lower() != ".parquet"):
        raise InputError("--ray reads a Parquet file or a folder of them. Save the table as Parquet and give its path.")
    if output is None or output.suffix.lower() != ".parquet":
        raise InputError("--ray writes one Parquet file. Name an output that ends in .parquet.")
    if path.resolve() in output.resolve().parents:
        raise InputError(f"{output} lies in {path}, where it would become part of the table. Put it elsewhere.")
    if options.method != "auto" or options.set:
        raise InputError("--ray runs only the method auto, which has no settings. Leave out --method and --set.")
    if ":" in str(options.device):
        raise InputError("With --ray, each worker has a GPU of its own. Give --device cuda or cpu, or leave it out.")
    return Pieces(path)
