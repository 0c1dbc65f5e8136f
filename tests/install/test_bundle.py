import io
import zipfile

import pytest

from roost.install.bundle import Bundle
from roost.install.libraries import Shelf, Target
from roostd.errors import RoostError

ARM = Target("aarch64", (2, 28), (3, 10))


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """A folder for wheels. pip has an index of its own, which is another folder."""
    for name in ("given", "index"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "index"))
    return tmp_path / "given"


def make_wheel(folder, name, version, tag, *requires, python=">=3.8"):
    about = [
        f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nRequires-Python: {python}",
        *(f"Requires-Dist: {r}" for r in requires),
    ]
    with zipfile.ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as wheel:
        wheel.writestr(f"{name}/__init__.py", f"BUILT_FOR = {tag!r}")
        wheel.writestr(f"{name}-{version}.dist-info/METADATA", "\n".join(about))
        wheel.writestr(f"{name}-{version}.dist-info/WHEEL", f"Wheel-Version: 1.0\nTag: {tag}\n")


def test_a_foreign_host_gets_the_wheels_that_fit_it_and_our_pure_libraries(wheels):
    make_wheel(wheels, "tomli", "2.1", "py3-none-any")
    make_wheel(wheels, "psutil", "7.0", "cp36-abi3-manylinux2014_s390x")
    make_wheel(wheels, "psutil", "8.0", "cp36-abi3-manylinux_2_34_s390x")
    make_wheel(wheels, "psutil", "9.0", "cp36-abi3-manylinux2014_ppc64le")
    bundle = Bundle(ARM._replace(architecture="s390x"), False, str(wheels))
    archive = zipfile.ZipFile(io.BytesIO(bundle.archive()[0]))
    assert b"manylinux2014_s390x" in archive.read("psutil/__init__.py")
    assert {"roostd/__main__.py", "rich/cells.py", "roost/data/themes/dark.toml"} <= set(archive.namelist())
    assert not any(name.endswith(".so") or name.startswith("textual/") for name in archive.namelist())


def test_what_a_library_needs_is_judged_by_the_hosts_python(wheels):
    needs = ['old; python_version < "3.11"', 'new; python_version >= "3.11"', 'more; extra == "all"']
    make_wheel(wheels, "top", "1", "py3-none-any", *needs)
    make_wheel(wheels, "old", "1", "py3-none-any")
    make_wheel(wheels, "old", "2", "py3-none-any", python=">=3.11")
    found = Shelf(ARM, str(wheels)).gather(["top"], deep=True)
    assert [library.label for library in found] == ["old-1-py3-none-any", "top-1-py3-none-any"]


@pytest.mark.slow
def test_a_missing_wheel_is_downloaded_or_else_named(wheels):
    make_wheel(wheels.with_name("index"), "fast", "1", "cp310-cp310-manylinux2014_aarch64")
    (library,) = Shelf(ARM, "").gather(["fast"], deep=True)
    assert library.label == "fast-1-cp310-cp310-manylinux2014_aarch64"
    with pytest.raises(RoostError, match=r"(?s)fast>=2 for Python 3\.10 on aarch64.*`wheels`"):
        Shelf(ARM, "").gather(["fast>=2"], deep=True)
