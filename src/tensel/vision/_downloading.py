"""One download under a progress bar, with its failures as ModelErrors."""

from __future__ import annotations

from collections.abc import Callable
from typing import IO
from urllib.parse import urlsplit

from tensel._base.errors import ModelError
from tensel._base.packages import require

_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 2**16


def download(url: str, file: IO[bytes], most_bytes: int, size: int | None, remedy: str) -> None:
    """`size` is the expected one, if that is known. `remedy` ends the message of an error."""
    require("requests", "pooch", "rich", purpose="Downloading a model")
    import pooch
    import requests
    from rich import progress
    from rich.console import Console
    from rich.markup import escape

    columns = (*progress.Progress.get_default_columns(), progress.DownloadColumn())
    downloader = pooch.HTTPDownloader(chunk_size=_CHUNK_BYTES, timeout=_TIMEOUT_SECONDS)
    try:
        with progress.Progress(*columns, console=Console(stderr=True)) as bar:
            name = urlsplit(url).path.rpartition("/")[2]
            task = bar.add_task(escape(repr(name)[1:-1]), total=size)
            downloader(url, _Metered(file, most_bytes, lambda count: bar.advance(task, count)), None)
        return
    except _TooLong:
        cause = f"the server sends more than {most_bytes:,} bytes, so it is another file"
    except requests.HTTPError as error:
        cause = f"the server answers {str(error).partition(' for url')[0]!r}"
    except requests.exceptions.ChunkedEncodingError:
        cause = "the connection broke before the end of the file"
    except requests.exceptions.SSLError as error:
        cause = f"the secure connection failed ({error})"
    except (requests.ConnectionError, requests.Timeout):
        cause = "the server cannot be reached, or stopped answering. Check the connection and the proxy"
    except (OSError, ValueError) as error:
        cause = str(error).rstrip(".")
    raise ModelError(f"Cannot download {url}: {cause}. {remedy}")


class _TooLong(Exception):
    pass


class _Metered:
    """A file that counts what it is given, so that a server cannot fill the memory or the disk."""

    def __init__(self, file: IO[bytes], most_bytes: int, on_write: Callable[[int], None]) -> None:
        self._file, self._room, self._on_write = file, most_bytes, on_write
        self.flush = file.flush

    def write(self, chunk: bytes) -> None:
        self._room -= len(chunk)
        if self._room < 0:
            raise _TooLong
        self._file.write(chunk)
        self._on_write(len(chunk))
