"""Helpers that several test files share."""

import io
import json
import shutil

import numpy as np
import soundfile
from ai_edge_litert.tools import flatbuffer_utils
from click.testing import CliRunner

from edgekit.bundle.folder import Bundle
from edgekit.bundle.manifest import content_hash
from edgekit.cli import cli


def run(*arguments):
    """The command line in this process. A traceback fails the test."""
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def refused(*arguments):
    """The one message of a command that must end with status 2."""
    result = run(*arguments)
    assert result.exit_code == 2, result.output
    assert result.stderr.count("Error:") == 1
    return result.stderr


def decibels(reference, other):
    return 10 * np.log10(np.sum(np.abs(reference) ** 2.0) / (np.sum(np.abs(other - reference) ** 2.0) + 1e-30))


def real_speech(data, seconds=np.inf):
    """The noisy test recordings, joined."""
    files = sorted((data / "audio/pairs/noisy").iterdir())
    samples = np.concatenate([soundfile.read(file, dtype="float32")[0] for file in files])
    return samples[: int(min(len(samples), seconds * 16000))]


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def copy_of(bundle, folder):
    return Bundle.open(shutil.copytree(bundle.path, folder / "bundle"))


def forged(bundle, folder, name, change):
    """A copy in which one file is changed and its hash made to agree, so that only a deeper check can notice."""
    copy = copy_of(bundle, folder)
    content = change(copy.read(name))
    assert content != copy.read(name)
    (copy.path / name).write_bytes(content)
    manifest = json.loads(copy.read("manifest.json"))
    manifest["files"][name] = content_hash(name, content)
    (copy.path / "manifest.json").write_text(json.dumps(manifest))
    return Bundle.open(copy.path)


def edited_model(edit):
    """A change for `forged`: `edit(model, inputs, outputs)` gets the flatbuffer and its signature's entries."""

    def change(content):
        model = flatbuffer_utils.read_model_from_bytearray(bytearray(content))
        signature = model.signatureDefs[0]
        edit(model, *({end.name.decode(): end for end in ends} for ends in (signature.inputs, signature.outputs)))
        return bytes(flatbuffer_utils.convert_object_to_bytearray(model))

    return change


class Pipe(io.BytesIO):
    """Bytes that can only be read in order."""

    def seekable(self):
        return False

    def seek(self, *arguments):
        raise io.UnsupportedOperation("a pipe cannot seek")
