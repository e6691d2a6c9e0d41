"""The `subfields.*` settings."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from neurosieve.methods.settings import Settings, atlas_name_of

Space = Literal["MNI152NLin2009cAsym", "MNI152NLin2009Sym", "MNI152NLin6Asym"]


class PostHocSettings(Settings):
    """The `subfields.post_hoc.*` settings."""

    features: int = Field(default=8, ge=1)
    """How many of the most heavily weighted features get post-hoc tests."""

    correlate_with: tuple[str, ...] = ("age", "education")
    """Numeric columns, used where they exist, to correlate those features with in patients."""

    subtype_column: str = "subtype"
    """Where this column exists, patients of one subtype are compared with the others."""

    subtype: str | float | None = None
    """That subtype. Default: the commonest."""


class SubfieldSettings(Settings):
    """Hippocampal subfields and amygdala nuclei."""

    engine: Literal["embedded", "freesurfer", "import"] = "embedded"
    """`freesurfer` runs your FreeSurfer installation; `import` reads what it has already made."""

    atlas: Literal["juelich", "freesurfer", "custom"] = "juelich"
    """The embedded engine's atlas. `freesurfer` is downloaded once, unless `atlas_file` is set."""

    atlas_file: Path | None = None
    """A `custom` NIfTI of labels or probabilities, or FreeSurfer's HippoAmyg.zip or its folder."""

    atlas_space: Space = "MNI152NLin2009cAsym"
    """The template that a `custom` atlas was drawn on."""

    regions: tuple[str, ...] = ()
    """The regions of a `custom` atlas to measure; by default, those in the two structures."""

    remove_cortex: bool = True
    """Take grey matter out of the hippocampus if white matter parts it from the rest."""

    subjects_dir: str = ""
    """By default OUT/sourcedata/freesurfer. `import` also takes tables, separated by commas."""

    min_registration_score: float = Field(default=0.65, ge=0, le=1)
    """A scan whose temporal lobes match the template less well than this is excluded."""

    max_asymmetry: float = Field(default=0.5, gt=0, le=2)
    """A scan is excluded if a structure's sides differ by more than this share of their mean."""

    post_hoc: PostHocSettings = PostHocSettings()
    """Tests of the features that the classifier weighs most."""

    @property
    def atlas_name(self) -> str:
        if self.atlas == "custom" and self.atlas_file is not None:
            return atlas_name_of(self.atlas_file)
        return "Juelich" if self.atlas == "juelich" else "FreeSurferMNI"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.atlas == "custom" and self.atlas_file is None:
            raise ValueError("subfields.atlas=custom needs subfields.atlas_file")
        if self.atlas == "juelich" and self.atlas_file is not None:
            raise ValueError("subfields.atlas_file needs subfields.atlas=custom or freesurfer")
        if self.regions and self.atlas != "custom":
            raise ValueError("subfields.regions needs subfields.atlas=custom")
        if self.engine != "embedded" and self.atlas != "juelich":
            raise ValueError("subfields.atlas applies only to subfields.engine=embedded")
        if self.engine == "embedded" and self.subjects_dir:
            raise ValueError("subfields.subjects_dir needs subfields.engine=import or freesurfer")
        return self
