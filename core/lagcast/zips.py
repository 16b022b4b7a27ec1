"""One error for a damaged zip file."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

# What zipfile raises besides BadZipFile depends on the field that is wrong.
_DAMAGE = (RuntimeError, EOFError, ValueError, OSError, OverflowError, zlib.error, lzma.LZMAError)


@contextmanager
def damage_as_bad_zip() -> Iterator[None]:
    """Put it around zipfile's calls alone, as it takes in errors of broad kinds."""
    try:
        yield
    except _DAMAGE as error:
        raise zipfile.BadZipFile(error) from error
