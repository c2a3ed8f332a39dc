"""A bundle on disk: opening it, checking that it is whole, and replacing it without a half-written moment."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from edgekit.bundle.manifest import FORMAT_VERSION, Interface, Manifest, content_hash
from edgekit.bundle.migration import from_format_1
from edgekit.common.atomic import replacing, resolved
from edgekit.errors import InputError, invalid
from edgekit.graph.reader import read_graph
from edgekit.models.family import Family
from edgekit.models.spec import family_of
from edgekit.runners.compiled import CSources

MANIFEST, MODEL, REFERENCE = "manifest.json", "model.tflite", "reference.tflite"
DEFAULT_PARENT = Path("bundles")
_MAX_MANIFEST_BYTES = 16 << 20
_DESKTOP_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: "str | Path | Bundle") -> "Bundle":
        """Reads the manifest, unless the bundle is open already. `require_whole` checks the rest."""
        if isinstance(path, Bundle):
            return path
        folder = Path(path).parent if Path(path).name == MANIFEST else Path(path)
        file, remedy = folder / MANIFEST, "Give a folder that `edgekit export` wrote, or export it again."
        try:
            if file.stat().st_size > _MAX_MANIFEST_BYTES:
                raise InputError(f"{file} is too large to be a manifest. {remedy}")
            values = json.loads(file.read_bytes())
        except OSError as error:
            raise InputError(f"{path} is not a bundle: cannot read {MANIFEST} ({error.strerror}). {remedy}") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file} is damaged ({error}). {remedy}") from None
        version = values.get("format_version") if isinstance(values, dict) else None
        if not isinstance(version, int):
            raise InputError(f"{file} is not an edgekit manifest. {remedy}")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{file} has format {version}; this edgekit reads up to {FORMAT_VERSION}. Upgrade edgekit."
            )
        try:
            return cls(folder, Manifest.model_validate(from_format_1(values) if version == 1 else values))
        except ValidationError as error:
            raise invalid(str(file), error) from None

    @classmethod
    def newest(cls, parent: Path = DEFAULT_PARENT) -> "Bundle":
        manifests = list(parent.glob(f"[!.]*/{MANIFEST}"))
        if not manifests:
            raise InputError(f"There is no bundle under {parent}/. Run `edgekit export` first, or name a bundle.")
        return cls.open(max(manifests, key=lambda path: path.stat().st_mtime_ns))

    @cached_property
    def family(self) -> Family | None:
        return family_of(self.manifest.params) if self.manifest.params else None

    @property
    def beside(self) -> Path:
        """The folder for what belongs to this bundle but must not travel with it into firmware."""
        folder = resolved(self.path) if self.path.name in ("", "..") else self.path
        return folder.with_name(f"{folder.name}.verify")

    def read(self, name: str) -> bytes:
        try:
            return (self.path / name).read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {self.path / name}: {error.strerror}. Export the bundle again.") from None

    @property
    def network(self) -> bytes:
        """The .tflite that the C was compiled from."""
        return self.read(REFERENCE if self.manifest.whole_graph else MODEL)

    @cached_property
    def has_floats(self) -> bool:
        """Whether any tensor of the network is a float, so that two machines may round it differently."""
        return any(tensor.is_float for tensor in read_graph(self.network).tensors)

    @cached_property
    def c_sources(self) -> CSources:
        interface = Interface.of(read_graph(self.network)) if self.manifest.whole_graph else self.manifest.tensors
        return self.manifest.c_sources(self.path, interface)

    def changes(self) -> list[str]:
        """How the listed files differ from what export wrote."""
        changes = []
        for name, expected in self.manifest.files.items():
            if not (self.path / name).is_file():
                changes.append(f"{name} is missing")
            elif content_hash(name, self.read(name)) != expected:
                changes.append(f"{name} was changed")
        return changes

    def require_whole(self) -> "Bundle":
        if changes := self.changes():
            raise InputError(f"{self.path} is not as it was exported: {_some(changes)}. Restore it, or export again.")
        return self


def _some(items: list[str]) -> str:
    return ", ".join(items[:3]) + (" and more" if len(items) > 3 else "")


def check_destination(folder: Path) -> None:
    """Refuse, before any work, a folder that cannot be written or whose replacement would lose something."""
    remedy = "Move that away, or choose another folder with -o."
    try:
        existing = next(parent for parent in resolved(folder).parents if parent.exists())
        tempfile.TemporaryDirectory(dir=existing, prefix=".edgekit-").cleanup()
        try:
            folder.stat()
        except FileNotFoundError:
            return
        if not folder.is_dir():
            raise InputError(f"{folder} is a file. {remedy}")
        if Path.cwd().is_relative_to(resolved(folder)):
            raise InputError(f"Export replaces {folder} whole, and you are working in it. Give another folder with -o.")
        owned: set[Path] = set()
        if (folder / MANIFEST).exists():
            bundle = Bundle.open(folder)
            if edits := [change for change in bundle.changes() if not change.endswith("missing")]:
                raise InputError(f"Replacing the bundle in {folder} would lose edits: {_some(edits)}. {remedy}")
            owned = {path for name in (MANIFEST, *bundle.manifest.files) for path in (Path(name), *Path(name).parents)}
        for path in folder.rglob("*"):
            if path.relative_to(folder) not in owned and path.name not in _DESKTOP_LITTER:
                raise InputError(f"{folder} holds {path.relative_to(folder)}, which export did not write. {remedy}")
    except (OSError, StopIteration) as error:
        raise _unwritable(folder, error) from None


def _unwritable(folder: Path, error: Exception) -> InputError:
    return InputError(f"Cannot write {folder}: {getattr(error, 'strerror', 'it is a root')}. Choose another with -o.")


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def write_bundle(folder: Path, manifest: Manifest, files: Mapping[str, bytes]) -> Bundle:
    """The folder holds the previous bundle until the new one is whole."""
    check_destination(folder)
    manifest = manifest.model_copy(update={"files": {name: content_hash(name, files[name]) for name in sorted(files)}})
    try:
        resolved(folder).parent.mkdir(parents=True, exist_ok=True)
        with replacing(folder) as new:
            write_files(new, {**files, MANIFEST: f"{manifest.model_dump_json(indent=2)}\n".encode()})
    except OSError as error:
        raise _unwritable(folder, error) from None
    return Bundle(folder, manifest)
