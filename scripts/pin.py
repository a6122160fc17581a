"""Hold what `make` installs to this environment's versions: python scripts/pin.py > constraints.txt

They are upper limits, since the same release is not built for every system and every Python.
"""

from importlib.metadata import distribution

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def closure(name, extras, seen):
    for extra in {"", *extras}:
        if (name, extra) not in seen:
            seen.add((name, extra))
            for needed in map(Requirement, distribution(name).requires or ()):
                if needed.marker is None or needed.marker.evaluate({"extra": extra}):
                    closure(canonicalize_name(needed.name), needed.extras, seen)
    return {name for name, _ in seen}


if __name__ == "__main__":
    print("# The newest versions that `make` installs. Written by scripts/pin.py.")
    for name in sorted(closure("celljury", ["dev"], set()) - {"celljury"}):
        print(f"{name}{'==' if name == 'torch' else '<='}{distribution(name).version.partition('+')[0]}")
