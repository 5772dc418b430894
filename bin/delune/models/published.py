"""The catalogue of published Clair3 models, and fetching one into the cache."""

import json
import logging
import os
import tarfile
import time
import zlib
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from delune import __version__
from delune.errors import DeluneError
from delune.files import cache_folder
from delune.models.cache import cached_folder
from delune.models.clair3_import import MAX_MODEL_BYTES, STEMS, find_clair3, read_clair3

log = logging.getLogger(__name__)

RETRY_SECONDS = (1, 4, 15)
_TIMEOUT_SECONDS = 30
_PASSING_STATUSES = (408, 429)  # besides the server's own faults


class Published(NamedTuple):
    name: str
    platform: str
    reads: str  # in words
    maker: str
    licence: str
    address: str  # of the folder that holds it
    archive: bool  # whether it is NAME.tar.gz there, and not NAME/ with the two `.pt` files
    # For a general ONT model: the pore and chemistry, the speed, the tier, and the Dorado version that it suits.
    basecaller: str | None = None


def catalogue(bundled: Path) -> dict[str, Published]:
    sources = json.loads((bundled / "published.json").read_bytes())
    return {
        model["name"]: Published(**model, **{key: value for key, value in source.items() if key != "models"})
        for source in sources
        for model in source["models"]
    }


def cached_place(model: Published) -> str:
    return f"published/{model.name}"


def show_licence(model: Published) -> None:
    log.info("%s is by %s. Its licence: %s.", model.name, model.maker, model.licence)


def fetch(model: Published) -> Path:
    """The model's folder in the cache. If it is there already, the network is not touched."""
    show_licence(model)
    return cached_folder(cached_place(model), lambda folder: _download_model(model, folder))


def _download_model(model: Published, folder: Path) -> None:
    base = f"{(os.environ.get('DELUNE_MODEL_MIRROR') or model.address).rstrip('/')}/{model.name}"
    address = f"{base}.tar.gz" if model.archive else f"{base}/"
    log.info("Downloading %s", address)
    try:
        if model.archive:
            _download(address, archive := folder / "archive")
            _unpack(archive, folder)
            archive.unlink()
        else:
            for stem in STEMS.values():
                _download(f"{address}{stem}.pt", folder / f"{stem}.pt")
        read_clair3(find_clair3(folder))
    except (OSError, HTTPException, ValueError, EOFError, tarfile.TarError, zlib.error, DeluneError) as error:
        cause = "what came is not a whole Clair3 model" if isinstance(error, DeluneError) else error
        raise DeluneError(
            f"{address}: cannot be fetched ({cause}). Try again, or put the model's files in "
            f"{cache_folder() / cached_place(model)}, or give their folder to --model."
        ) from error


def _download(address: str, path: Path) -> None:
    for pause in (*RETRY_SECONDS, None):
        try:
            request = Request(address, headers={"User-Agent": f"delune/{__version__}"})
            with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
                size = _copy(response, path, MAX_MODEL_BYTES)
                if size != int(response.headers.get("Content-Length", size)):
                    raise ConnectionError("the transfer broke off")
            return
        except (OSError, HTTPException) as error:
            if pause is None or (
                isinstance(error, HTTPError) and error.code < 500 and error.code not in _PASSING_STATUSES
            ):
                raise
            log.info("That failed (%s). Trying again in %s s.", error, pause)
            time.sleep(pause)


def _unpack(archive: Path, folder: Path) -> None:
    """Only the networks' files, by their base names, so that nothing is written outside `folder`."""
    room = MAX_MODEL_BYTES
    with tarfile.open(archive, "r|gz") as members:
        for member in members:
            room -= member.size + tarfile.BLOCKSIZE
            if room < 0:
                raise ValueError("it is larger than any Clair3 model")
            name = PurePosixPath(member.name).name
            if member.isfile() and name.partition(".")[0] in STEMS.values() and (file := members.extractfile(member)):
                _copy(file, folder / name, member.size)


def _copy(source: IO[bytes], path: Path, limit: int) -> int:
    with path.open("wb") as file:
        while block := source.read(2**20):
            if file.tell() + len(block) > limit:
                raise ValueError("it is larger than any Clair3 model")
            file.write(block)
        return file.tell()
