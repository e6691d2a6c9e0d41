"""The record that a job leaves: what it was given, how it ended and what it wrote."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from neurosieve.interfaces.files import read_json, require_format, write_json
from neurosieve.methods.errors import InputError

FORMAT_VERSION = 1
STATE_FOLDER = ".neurosieve"

Stamp = list[Any]
"""A file's size, modification and change times, and SHA-256."""


@dataclass(frozen=True)
class Manifest:
    status: Literal["done", "failed", "running", "skipped"]
    key: str = ""
    """A digest of the inputs' content, the settings and the code."""
    outputs: dict[str, Any] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    """The digest of each file written, by its path in the output folder."""
    stamps: dict[str, Stamp] = field(default_factory=dict)
    """Of inputs and outputs, so that a rerun need not read them again."""
    methods: str = ""
    error: str = ""
    cpu_seconds: float = 0.0

    @property
    def reason(self) -> str:
        """Why later stages must do without this job, if it is the cause."""
        return self.error if self.status == "failed" else self.outputs.get("excluded") or ""

    @property
    def usable(self) -> bool:
        return self.status == "done" and not self.reason


def manifest_path(output_dir: Path, stage: str, label: str) -> Path:
    return output_dir / STATE_FOLDER / "manifests" / stage / f"{label}.json"


def recorded_stages(output_dir: Path) -> list[str]:
    return sorted(path.name for path in (output_dir / STATE_FOLDER).glob("manifests/*"))


def recorded_labels(output_dir: Path, stage: str) -> set[str]:
    return {path.stem for path in manifest_path(output_dir, stage, "").parent.glob("[!.]*.json")}


def lock_path(output_dir: Path, task: str) -> Path:
    return output_dir / STATE_FOLDER / "locks" / f"{task}.lock"


def write_manifest(output_dir: Path, stage: str, label: str, manifest: Manifest) -> None:
    """Outputs are stored relative to the output folder, so that it can be moved."""
    content = asdict(manifest) | {
        "outputs": map_paths(manifest.outputs, lambda p: {"$file": p.relative_to(output_dir)})
    }
    write_json(
        manifest_path(output_dir, stage, label), {"format_version": FORMAT_VERSION} | content
    )


def read_manifest(output_dir: Path, stage: str, label: str) -> Manifest | None:
    path = manifest_path(output_dir, stage, label)
    try:
        content = read_json(path)
    except InputError:
        return None
    require_format(content.pop("format_version", None), FORMAT_VERSION, path)
    return Manifest(**content | {"outputs": _restore(content["outputs"], output_dir)})


def _restore(value: Any, output_dir: Path) -> Any:
    if isinstance(value, dict):
        if "$file" in value:
            return output_dir / value["$file"]
        return {key: _restore(item, output_dir) for key, item in value.items()}
    return [_restore(item, output_dir) for item in value] if isinstance(value, list) else value


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """The same nest of dicts, lists and tuples, with each leaf changed."""
    if isinstance(value, Mapping):
        return {key: map_leaves(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [map_leaves(item, change) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return change(value)


def map_paths(value: Any, change: Callable[[Path], Any]) -> Any:
    return map_leaves(value, lambda leaf: change(leaf) if isinstance(leaf, Path) else leaf)
