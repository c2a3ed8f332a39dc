"""The CMSIS-Pack description. No package has PACK.xsd, so the limits here restate those of its version 1.7.60."""

import re
from xml.etree import ElementTree

from edgekit.bundle.pack import component_name


def test_the_description_has_what_the_schema_requires_and_names_files_of_the_bundle(bundle):
    package = ElementTree.fromstring(bundle.read("edgekit.fastenhancer_t.pdsc"))
    assert package.tag == "package" and {"description", "url", "releases"} <= {child.tag for child in package}
    assert (package.findtext("vendor"), package.findtext("name")) == ("edgekit", "fastenhancer_t")
    (component,) = package.findall("components/component")
    assert re.fullmatch(r"\d+\.\d+\.\d+", component.get("Cversion"))
    assert component.get("Cversion") == package.find("releases/release").get("version")
    named = [package.findtext("license"), *(file.get("name") for file in component.iter("file"))]
    assert "include/" in named and all((bundle.path / name).exists() for name in named)


def test_long_names_fit_a_component_and_stay_apart():
    names = [component_name(name) for name in ("n", "n" * 32, "n" * 47 + "a", "n" * 47 + "b")]
    assert names[:2] == ["n", "n" * 32] and len(set(names)) == 4
    assert all(re.fullmatch(r"[A-Za-z]\w{0,31}", name) for name in names)
