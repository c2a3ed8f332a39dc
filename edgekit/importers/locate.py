"""From `--weights` to a file on this machine: the user's own, or a pinned release found by hash or downloaded."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from edgekit.common.resources import DATA
from edgekit.errors import InputError, unknown_name
from edgekit.importers.limits import check_size, file_sha256, folder_sha256
from edgekit.importers.releases import RELEASES, Release, releases_of

STALL_SECONDS = 15.0
DOWNLOAD_SECONDS = 600.0


@dataclass(frozen=True)
class Located:
    """A weight file, or the folder of an unpacked one. `release` is None unless it is a release of the preset."""

    path: Path
    sha256: str
    release: Release | None


def locate_weights(preset: str, weights: str | Path | None, say: Callable[[str], None]) -> Located:
    """`weights` is a release's name, a path, or None for upstream's main release. `say` gets its source and terms."""
    releases = releases_of(preset)
    if not releases:
        raise unknown_name("preset", preset, dict.fromkeys(release.preset for release in RELEASES))
    if weights is None:
        return _fetch(next(iter(releases.values())), say)
    if isinstance(weights, str) and weights.lower() in releases:
        return _fetch(releases[weights.lower()], say)
    if isinstance(weights, str) and weights.isalnum() and not os.path.lexists(weights):
        raise unknown_name(f"{preset} weights", weights, releases)
    path = Path(weights)
    sha256 = folder_sha256(path) if path.is_dir() else file_sha256(path)
    # A release keeps its terms when the user brings the file.
    release = next((release for release in releases.values() if release.sha256 == sha256), None)
    if release:
        say(_describe(release, "from"))
    return Located(path, sha256, release)


def _describe(release: Release, verb: str) -> str:
    source = "shipped with edgekit" if release.shipped else f"{verb} {release.url}"
    return f"Weights: {release.preset} {release.name}, {source}. {release.terms}"


def _fetch(release: Release, say: Callable[[str], None]) -> Located:
    cache = user_cache_path("edgekit", appauthor=False)
    chosen = Path(os.environ.get("EDGEKIT_WEIGHTS_DIR") or cache).expanduser()
    for folder in [DATA] if release.shipped else [chosen, cache]:
        if path := _find(folder, release):
            say(_describe(release, "from"))
            return Located(path, release.sha256, release)
    if release.shipped:
        raise InputError(f"edgekit's own {release.url} is missing or damaged. Install edgekit again.")
    say(_describe(release, "downloading"))
    return Located(_download(release, cache), release.sha256, release)


def _find(folder: Path, release: Release) -> Path | None:
    """The file with the release's hash, whatever its name. The likeliest names are tried first."""
    for path in sorted(folder.glob("*"), key=lambda path: not path.name.endswith(Path(release.url).name)):
        with suppress(InputError):
            if file_sha256(path) == release.sha256:
                return path
    return None


class _Meter:
    """Stops a download that is too large or too slow. It has the interface of pooch's progress bar."""

    def __init__(self) -> None:
        self.total = 0
        self.received = 0
        self.deadline = time.monotonic() + DOWNLOAD_SECONDS

    def update(self, size: int) -> None:
        self.received += size
        check_size("the download", max(self.total, self.received))
        if time.monotonic() > self.deadline:
            raise TimeoutError

    def reset(self) -> None:
        self.received = 0

    close = reset


def _download(release: Release, cache: Path) -> Path:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    # Releases share file names, so the hash tells them apart.
    name = f"{release.sha256[:12]}-{Path(release.url).name}"
    downloader = pooch.HTTPDownloader(progressbar=_Meter(), timeout=STALL_SECONDS)
    try:
        return Path(pooch.retrieve(release.url, f"sha256:{release.sha256}", name, cache, downloader=downloader))
    except (OSError, ValueError) as error:
        starter = "" if "starter" in releases_of(release.preset) else "--preset fastenhancer_t "
        raise InputError(
            f"Could not download the {release.name} weights of {release.preset}: {_reason(error)}.\n"
            f"  URL:    {release.url}\n"
            f"  sha256: {release.sha256}\n"
            f"Fetch the file yourself and put it in {cache}, or in a folder that $EDGEKIT_WEIGHTS_DIR names. "
            f"Or use the weights that come with edgekit: {starter}--weights starter."
        ) from None


def _reason(error: Exception) -> str:
    import requests

    match error:
        case requests.HTTPError(response=response) if response is not None:
            return f"the server answered {response.status_code}"
        case requests.exceptions.ProxyError():
            return "the proxy refused or could not be reached; check $HTTPS_PROXY"
        case requests.exceptions.SSLError():
            return (
                "the server's certificate was not accepted; "
                "if your network inspects HTTPS, name its root certificate in $REQUESTS_CA_BUNDLE"
            )
        case requests.RequestException() | TimeoutError():
            return "the connection failed, broke off or stalled"
        case OSError():
            return f"the cache cannot be written ({error.strerror or error})"
        case InputError():
            return "the server sent more than a weight file may hold"
        case _:
            return "the file that came has another sha256"
