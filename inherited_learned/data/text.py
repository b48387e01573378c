"""Turn a file's bytes into text, unpacking them first if need be."""

import gzip
import io
import re
import unicodedata
import zipfile
import zlib
from pathlib import Path, PurePosixPath

import chardet

from inherited_learned.errors import InputError

_CHARSETS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_TABLE_SUFFIXES = (".csv", ".tsv")


def is_workbook(content: bytes) -> bool:
    """Whether these are the bytes of an `.xlsx` file, which is a zip file with this member."""
    return content.startswith(b"PK\x03\x04") and b"xl/workbook.xml" in content


def unpacked(path: Path, content: bytes, limit: int) -> bytes:
    """The one table in a zip or gzip file, or else `content` itself."""
    if is_workbook(content):
        return content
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
    is_packed = content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")) or content[257:263] == b"ustar\0"
    if is_packed and not is_workbook(content):
        raise InputError(f"{path} is a workbook or an archive that cannot be read. Save the table as CSV or .xlsx.")
    return content


def decoded(path: Path, content: bytes, charset: str | None = None) -> str:
    """Text with plain line ends, and with one spelling for each accented letter. By default the charset is detected."""
    body = content.rstrip(b"\x1a")  # DOS ends a file with this
    found = charset or chardet.detect(body, max_bytes=len(body) + 1, include_encodings=_CHARSETS)["encoding"]
    try:
        text = content.decode(found)  # type: ignore[arg-type]
    except (UnicodeError, LookupError, TypeError) as error:
        raise InputError(
            f"{path} is not text in {charset or 'UTF-8, UTF-16 or Windows-1252'}. Save the table as CSV in UTF-8, or "
            "name its encoding, as in charset='shift_jis'."
        ) from error
    if "\0" in text:
        raise InputError(f"{path} holds NUL characters, so it is damaged or not text. Save the table as CSV in UTF-8.")
    text = text.replace("\ufeff", "").replace("\u200b", "").rstrip("\x1a")
    return unicodedata.normalize("NFC", re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text)


def _only_table(path: Path, archive: zipfile.ZipFile) -> str:
    names = [item.filename for item in archive.infolist() if not item.is_dir()]
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise InputError(f"{path} is a workbook, but not an .xlsx file. Save the table as CSV or .xlsx.")
    names = [
        name for name in names if not any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(name).parts)
    ]
    tables = [name for name in names if name.lower().endswith(_TABLE_SUFFIXES)] or names
    if len(tables) != 1:
        raise InputError(f"{path} holds {len(tables)} tables, not one. Unpack it and name the files to read.")
    return tables[0]
