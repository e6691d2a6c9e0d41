"""A study's settings: a preset, then any file that extends it, then `--set`."""

from pathlib import Path

from pydantic import Field

from neurosieve.interfaces.spm.settings import SpmSettings
from neurosieve.methods.anat.settings import SegmentationSettings, VbmSettings
from neurosieve.methods.diffusion.settings import DiffusionSettings
from neurosieve.methods.errors import InputError, listed
from neurosieve.methods.rest.settings import ResponseSettings, RestSettings
from neurosieve.methods.settings import Settings
from neurosieve.methods.stats.settings import StatsSettings
from neurosieve.methods.subregions.settings import SubfieldSettings
from neurosieve.methods.validation.settings import LearningSettings
from neurosieve.pipelines.options import Flat, flatten, read_preset, read_toml, validated
from neurosieve.pipelines.studies import PRESETS


class StudySettings(Settings):
    preset: str
    """The preset that the study is, or extends."""
    name: str = Field(pattern=r"^\w[\w.-]*$")
    """The study's folder in `group/`; a file's own name, unless it says otherwise."""
    title: str
    """The heading of the study's report."""
    exclude: Path | None = None
    """A file of people, sessions or scans to leave out, one a line, with optional reasons."""
    segmentation: SegmentationSettings = SegmentationSettings()
    vbm: VbmSettings = VbmSettings()
    subfields: SubfieldSettings = SubfieldSettings()
    rest: RestSettings = RestSettings()
    response: ResponseSettings = ResponseSettings()
    diffusion: DiffusionSettings = DiffusionSettings()
    spm: SpmSettings = SpmSettings()
    stats: StatsSettings = StatsSettings()
    learning: LearningSettings = LearningSettings()


def load_study(
    study: str, overrides: Flat | None = None, as_published: bool = False
) -> StudySettings:
    """`study` is a preset's name or a TOML file. `as_published` takes the paper's own settings."""
    flat, folders = _layers(study, Path.cwd(), as_published, ())
    overrides = overrides or {}
    if "preset" in overrides:
        raise InputError("Choose the preset with --study, not with --set.")
    folders = {key: folder for key, folder in folders.items() if key not in overrides}
    return validated(StudySettings, flat | overrides, folders)


def _layers(
    study: str, folder: Path, as_published: bool, chain: tuple[Path, ...]
) -> tuple[Flat, dict[str, Path]]:
    """The settings, and the folder of the file that gave each."""
    if study in PRESETS:
        content = read_preset(study)
        del content["paper"], content["published"]
        paper = content.pop("reproduce", {})
        flat = flatten(content) | (flatten(paper) if as_published else {})
        return flat | {"preset": study, "name": study}, {}
    path = (folder / study).resolve()
    if not path.is_file():
        raise InputError(f"The study {study!r} is not a TOML file, nor one of {listed(PRESETS)}.")
    if path in chain:
        raise InputError(f"{path.name} extends itself.")
    content = read_toml(path)
    base = content.pop("extends", None)
    if not isinstance(base, str) or "preset" in content:
        raise InputError(
            f'{path.name} should begin with extends = "...", one of {listed(PRESETS)}.'
        )
    flat, folders = _layers(base, path.parent, as_published, (*chain, path))
    own = {"name": "-".join(path.stem.split())} | flatten(content)
    return flat | own, folders | dict.fromkeys(own, path.parent)
