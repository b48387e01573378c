"""Turn a file's bytes into text, unpacking them first if need be."""

import gzip
import io
import math
import re
import unicodedata
import zipfile
import zlib
from pathlib import Path, PurePosixPath

import charset_normalizer

from inherited_learned.errors import InputError

_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_TABLE_SUFFIXES = (".csv", ".tsv")


def unpacked(path: Path, content: bytes, limit: int) -> bytes:
    """The one table in a zip or gzip file, or else `content` itself."""
    try:
        # The size that an archive states may be wrong, so reading stops at the limit instead.
        if content.startswith(b"\x1f\x8b"):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(limit + 1)
        elif content.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open(_only_table(path, archive)) as member:
                content = member.read(limit + 1)
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError) as error:
        raise InputError(f"{path} is a damaged or locked archive or workbook ({error}). Save it as CSV.") from error
    if len(content) > limit:
        raise InputError(f"{path} unpacks to more than the limit of {limit >> 20} MB. Split it into several files.")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")) or content[257:263] == b"ustar\0":
        raise InputError(f"{path} is a workbook, or an archive that cannot be read. Save the table as CSV.")
    return content


def decoded(path: Path, content: bytes) -> str:
    """Text with plain line ends, and with one spelling for each accented letter."""
    # In turn, not by score: among digits, the Windows reading of a UTF-8 minus sign can score as well as the true one.
    for encodings in [_WIDE_ENCODINGS] if b"\0" in content else [["utf_8"], ["cp1252"]]:
        match = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=math.inf).best()
        if match is not None:
            break
    else:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save the table as CSV in UTF-8.")
    text = str(match).replace("\ufeff", "").replace("\u200b", "").rstrip("\x1a")
    return unicodedata.normalize("NFC", re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text)


def _only_table(path: Path, archive: zipfile.ZipFile) -> str:
    names = [item.filename for item in archive.infolist() if not item.is_dir()]
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise InputError(f"{path} is a workbook. Save the table as CSV.")
    names = [
        name for name in names if not any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(name).parts)
    ]
    tables = [name for name in names if name.lower().endswith(_TABLE_SUFFIXES)] or names
    if len(tables) != 1:
        raise InputError(f"{path} holds {len(tables)} tables, not one. Unpack it and name the files to read.")
    return tables[0]
