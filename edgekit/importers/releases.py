"""The pinned weights of every preset. Imports nothing slow."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Release:
    """One weight file. `tested` is false where we never had the file and took its hash from a third party's list."""

    preset: str
    name: str
    url: str
    sha256: str
    terms: str
    tested: bool

    @property
    def shipped(self) -> bool:
        """Whether the file comes with edgekit. `url` is then its name in edgekit/data."""
        return "://" not in self.url


def _fastenhancer(name: str, preset: str, asset: str, tested: str, hashes: dict[str, str]) -> list[Release]:
    url = f"https://github.com/aask1357/fastenhancer/releases/download/{asset}"
    terms = (
        "FastEnhancer's code is MIT, but its weights have no licence of their own: ask upstream before you ship them."
    )
    return [
        Release(preset.format(size), name, url.format(size), sha256, terms, size in tested)
        for size, sha256 in hashes.items()
    ]


def _starter(preset: str, file: str, sha256: str) -> Release:
    terms = "Under edgekit's MIT licence. They were trained on openly licensed recordings, credited in its NOTICE.md."
    return Release(preset, "starter", file, sha256, terms, tested=True)


RELEASES = (
    *_fastenhancer(
        "vd",
        "fastenhancer_{}",
        "onnx-vd-v1.0.0/fastenhancer_{}.spec.onnx",
        tested="tbsm",
        hashes={
            "t": "915a451f3b1ea8e98c20517c63b50943aa1d540624189f3106cc2e03d09634eb",
            "b": "9dc4090af273c98fd66b2df2b439b61778f30aec84a3440432a6b68422adc26f",
            "s": "457fa2b99f8c12ba7d59e66d0ebdaafbd14b221b9b31d47818afe494999fbd15",
            "m": "fa3264db60f8f7d5df97670876ff660c7c152e41e483eaa8b9917d7d8ea811d4",
            "l": "47f7f63ff75bd8c35c1321f3c6ae2d31eea74f30a510289c11e7859d69c42e8f",
        },
    ),
    *_fastenhancer(
        "dns",
        "fastenhancer_{}",
        "onnx-dns-v1.0.0/fastenhancer_{}.spec.onnx",
        tested="",
        hashes={
            "t": "d51080705d024f798b6083b844f7459326d974150c78187d7403a2dfe8933565",
            "b": "6d3f1e2779a09da4b313fef56a9648c55600320a223e997dc3cfb9909ba8683e",
            "s": "e3ea546d7df58fc2ad40dfe8c3428d388801f04fc352690460840c4f7e66c6ca",
            "m": "7ed8db52b80a45b260157bd335d14256f051c0edb86eed2cd6b144a3d785d703",
            "l": "ce9e0a2974fd0ba40fbed1c24663bfaf680601ba8c64faa4b99b9bd6cb0da900",
        },
    ),
    *_fastenhancer(
        "48khz",
        "fastenhancer_{}_48k",
        "onnx-48khz-v1/fastenhancer_{}_spec.onnx",
        tested="",
        hashes={
            "t": "ebc673b4346ecbb89d2dce13718dbac46db81c57b056e3cb0c79eb767405956a",
            "b": "8df7941f5c9c81fdb79ccfeeb427ef7277d68821c1077eb940cc9893c0bbcac7",
            "s": "a47a4aea48c7bfd053eb83b6b986bbaa518ad26c4979af3736d8ef963cefd818",
            "m": "12a5fe6a28bd32ca02d2838dbed3c33954c1ca35e1e6440f47121c6b79aec859",
            "l": "0817aa8ea292915428b9dfbe08cd39496efe7162e542b6ffe5755c5100687991",
        },
    ),
    _starter(
        "fastenhancer_t", "starter_t.safetensors", "2c239478f2bede444766c164b3d728897d18fc1cbd77e4b5b1a729255aed249d"
    ),
    _starter(
        "fastenhancer_t_20ms",
        "starter_t_20ms.safetensors",
        "b83e5172e581e26e5ba213d3d08c71d47ec0bf1918629218e6e28722ef7e3e4a",
    ),
    Release(
        "deepfilternet3",
        "release",
        "https://github.com/Rikorose/DeepFilterNet/raw/84d57ec2c08fe08e68a13fb32a58cd7092060a0f"
        "/models/DeepFilterNet3_onnx.tar.gz",
        "c94d91f70911001c946e0fabb4aa9adc37045f45a03b56008cb0c8244cb63616",
        "Published in the DeepFilterNet repository, which is under MIT or Apache-2.0.",
        tested=True,
    ),
)
"""The first release of a preset is the one that upstream's paper and figures are about."""


def releases_of(preset: str) -> dict[str, Release]:
    """A preset's releases by name, in the order of RELEASES."""
    return {release.name: release for release in RELEASES if release.preset == preset}


def default_release(preset: str) -> Release:
    """The weights that do best on everyday recordings. Away from their own corpus, the `vd` weights harm speech."""
    releases = releases_of(preset)
    return releases.get("starter") or releases.get("dns") or next(iter(releases.values()))
