"""Bytes to text."""

import codecs
import gzip
import re
import zlib
from pathlib import Path

from likewise.errors import InputError
from likewise.remarks import remark
from likewise.tables import limits

MARKS = {  # UTF-32's come first, since one starts with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# What tables are saved in. Rarer encodings, such as cp850, would win over cp1252 by chance.
GUESSABLE = [
    *(f"cp{page}" for page in (*range(1250, 1259), 866, 874, 932, 949)),
    *("gb18030", "big5hkscs", "euc_jis_2004", "koi8-r", "koi8-u", "iso8859-2", "iso8859-5", "iso8859-7", "mac-roman"),
    *("utf-16-le", "utf-16-be"),
]
LINES_FOR_GUESS = 2000
NON_ASCII = re.compile(rb"[\x80-\xff]+")
UTF8_ACCENTS = re.compile(rb"([\xc2-\xc5][\x80-\xbf]|(\xe2|\xf0\x9f)[\x80-\xbf]{2})+")  # also punctuation and emoji


def read_text(path: Path, encoding: str | None = None) -> str:
    """`encoding` replaces the guess. It does not apply to a file that is UTF-8 or has a byte-order mark."""
    _check_known(encoding)
    data = _unpacked(path)
    if marked := next((name for mark, name in MARKS.items() if data.startswith(mark)), None):
        text = _decoded(data, marked, path)
    elif data[:200].count(0) > 2:  # UTF-16 without a mark, or no text at all
        text = _decoded(data, encoding or _guess(data, path), path)
    else:
        try:
            text = data.decode()
        except UnicodeDecodeError:
            lines = [line for line in data.splitlines() if not line.isascii()]
            sample = b"\n".join(lines[:: len(lines) // LINES_FOR_GUESS + 1])
            text = _decoded(data, "utf-8" if _is_nearly_utf8(data, sample) else encoding or _guess(sample, path), path)
        else:
            if encoding and not text.isascii() and not codecs.lookup(encoding).name.startswith("utf"):
                remark(f"{path} is valid UTF-8, and is read as that. --encoding applies to other files.")
    if text[:200].count("\0") > 2:
        raise _not_text(path)
    return text.lstrip("\ufeff")


def _check_known(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError) as error:
        raise InputError(
            f"There is no text encoding {encoding!r}. Give --encoding a name such as cp1252, cp1251, shift_jis or gbk."
        ) from error


def _unpacked(path: Path) -> bytes:
    with path.open("rb") as file:
        if not file.peek(2).startswith(b"\x1f\x8b"):
            return file.read()
        parts, size = [], 0
        try:
            with gzip.open(file) as packed:
                while part := packed.read(1 << 24):
                    parts.append(part)
                    if (size := size + len(part)) > limits.UNPACKED_BYTES:
                        raise limits.past_limit(str(path), "unpacked size", limits.UNPACKED_BYTES, "Unpack it first.")
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path} is not a whole gzip file ({error}). Export or download it again.") from error
    return b"".join(parts)


def _is_nearly_utf8(data: bytes, sample: bytes) -> bool:
    """Whether more of it is valid UTF-8 than a legacy encoding gives by chance."""
    valid = data.decode(errors="ignore")
    valid_bytes, ascii_bytes = len(valid.encode()), len(valid.encode("ascii", "ignore"))
    if valid_bytes - ascii_bytes >= 4 * (len(data) - valid_bytes):
        return True
    runs = NON_ASCII.findall(sample)
    return 6 * sum(1 for run in runs if UTF8_ACCENTS.fullmatch(run)) >= len(runs)


def _guess(sample: bytes, path: Path) -> str:
    import chardet

    guesses = chardet.detect_all(
        sample, ignore_threshold=True, max_bytes=len(sample), compat_names=False, include_encodings=GUESSABLE
    )
    # One or two accents are no evidence against the commonest encoding, so it has a lead that shrinks with more.
    words = {word for word in sample[:100_000].split() if not word.isascii()}
    lead = 1 + 8 / max(1, len(words), sum(byte in sample for byte in range(128, 256))) ** 2
    name = max(guesses, key=lambda one: one["confidence"] * (lead if one["encoding"] == "cp1252" else 1))["encoding"]
    if name is None:
        raise _not_text(path)
    remark(
        f"{path} is not UTF-8, and is read as {name}. If its letters look wrong, name the right one with --encoding."
    )
    return name


def _decoded(data: bytes, encoding: str, path: Path) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = len(re.findall(r"\r\n?|\n", data[: error.start].decode(encoding, "replace"))) + 1
        other = "" if encoding in MARKS.values() else "name its encoding with --encoding, "
        raise InputError(
            f"Line {line:,} of {path} has the byte 0x{data[error.start]:02X}, which is not {encoding.upper()} like "
            f"the rest of the file. Mend that line, {other}or export the file again as UTF-8."
        ) from error


def _not_text(path: Path) -> InputError:
    return InputError(f"{path} is not text. Save it again as UTF-8, or name its encoding with --encoding.")
