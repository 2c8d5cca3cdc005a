"""A wheel from before its distribution was renamed, under the name that it has now."""

import re
import zipfile
from pathlib import Path

from packaging.utils import canonicalize_name


def named(wheel: Path, package: str) -> Path:
    """Its old name still has metadata, since the code may ask for its own version by that."""
    old, version, *tags = wheel.name.split("-")
    if canonicalize_name(old) == canonicalize_name(package):
        return wheel
    new = canonicalize_name(package).replace("-", "_")
    renamed, info = wheel.with_name("-".join([new, version, *tags])), f"{new}-{version}.dist-info"
    with zipfile.ZipFile(wheel) as source, zipfile.ZipFile(renamed, "w") as target:
        for member in source.infolist():
            content = source.read(member)
            name = re.sub(r"^[^/]+\.(dist-info|data)/", rf"{new}-{version}.\1/", member.filename)
            if name == f"{info}/METADATA":
                target.writestr(f"{new}-{version}.data/purelib/{member.filename}", content)
                content = re.sub(rb"(?m)^Name: .*", f"Name: {package}".encode(), content, count=1)
            if name != f"{info}/RECORD":
                member.filename = name
                target.writestr(member, content)
        files = [name for name in [*target.namelist(), f"{info}/RECORD"] if not name.endswith("/")]
        target.writestr(f"{info}/RECORD", "".join(f'"{name}",,\n' for name in files))
    wheel.unlink()
    return renamed
