"""`shaderkit init`: a small working project."""

import json
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from shaderkit.settings import settings_file_in

_STARTER = Path(__file__).with_name("starter")
_FILES = {
    "shaderkit.toml": "shaderkit.toml",
    "shaders/softmax/softmax.wgsl": "softmax.wgsl",
    "shaders/softmax/softmax_spec.py": "softmax_spec.py.in",
    "reference/softmax.py": "reference.py.in",
    ".github/workflows/shaderkit.yml": "workflow.yml",
}


def create_new(path: Path, text: str) -> bool:
    """Writes a file unless something is there already."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        file = path.open("x", encoding="utf-8", newline="\n")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(text)
    except OSError as error:
        path.unlink()  # half a file would be kept by the next try
        raise OSError(error.errno, error.strerror, str(path)) from None
    return True


def write_project(folder: Path) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it was written."""
    # A shaderkit.toml would shadow the settings in a pyproject.toml.
    settings = settings_file_in(folder) if folder.is_dir() else None
    for name, template in _FILES.items():
        if name == "shaderkit.toml" and settings:
            yield settings, False
        else:
            text = (_STARTER / template).read_text("utf-8")
            yield folder / name, create_new(folder / name, text.replace("@SOURCE@", _pip_source()))


def _pip_source() -> str:
    """As YAML: the git URL that this copy was installed from, if CI could reach it too."""
    try:
        origin = json.loads(metadata.distribution("shaderkit").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        origin = {}
    if "vcs_info" in origin and not origin["url"].startswith("file:"):
        return json.dumps(f"git+{origin['url']}@{origin['vcs_info']['commit_id']}")
    return '"${{ vars.SHADERKIT_SOURCE }}" # for pip: a git URL, or the path of a wheel'
