import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
ORDER = [
    *("__init__", "errors", "lazy", "quiet", "atomic", "resources", "rendering", "streaming", "targets"),
    *("audio", "material", "importers", "compiler", "runners", "frames", "models", "bundle"),
    *("enhance", "profile", "verify", "export", "train", "console", "cli", "__main__"),
]


def test_imports_run_one_way():
    backwards = []
    for file in (ROOT / "edgekit").rglob("*.py"):
        own = file.relative_to(ROOT / "edgekit").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("edgekit."):
                other = node.module.split(".")[1]
                backwards += [f"{file.name} imports {other}"] * (ORDER.index(other) > ORDER.index(own))
    # The manual shows sample_audio under audio/, though it is mixed from material/.
    assert set(backwards) == {"samples.py imports material"}


def test_only_the_models_and_the_catalogue_name_a_family():
    for package in ("export", "compiler", "bundle", "verify", "runners"):
        for file in (ROOT / "edgekit" / package).glob("*.py"):
            assert not re.search(r"models\.(fastenhancer|deepfilternet3)", file.read_text(encoding="utf-8")), file


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
