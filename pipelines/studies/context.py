"""What a study's `plan` is given."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from neurosieve.pipelines.inputs.dataset import Dataset, Session
from neurosieve.pipelines.inputs.exclusion import excluded_names
from neurosieve.pipelines.settings import StudySettings


@dataclass(frozen=True)
class Contrast:
    """What an analysis predicts."""

    target: str
    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()
    continuous: bool = False


@dataclass(frozen=True)
class Context:
    settings: StudySettings
    dataset: Dataset
    output_dir: Path
    contrast: Contrast | None = None
    """None when only features are wanted."""

    @cached_property
    def sessions(self) -> tuple[Session, ...]:
        """The selected sessions, less those on the user's exclusion list."""
        return tuple(s for s in self.dataset.sessions if s not in self.left_out)

    @property
    def participants(self) -> pd.DataFrame:
        return self.dataset.people

    def chosen_contrast(self, other: Contrast | None) -> Contrast:
        """`other` if it is given, else the study's own."""
        if (contrast := other or self.contrast) is None:
            raise TypeError("Plan analyses only when the context has a contrast.")
        return contrast

    @cached_property
    def exclusion_list(self) -> dict[str, str]:
        return excluded_names(self.settings.exclude, self.dataset)

    @cached_property
    def left_out(self) -> dict[Session, str]:
        """The reason for each selected session that the exclusion list names, or whose person."""
        reasons = self.exclusion_list
        return {
            session: reason
            for session in self.dataset.sessions
            if (reason := reasons.get(session.participant_id, reasons.get(session.label)))
        }

    @property
    def engine(self) -> str:
        """The engine of this study's features."""
        settings = self.settings
        engines = {
            "subfields-sbe-svm": settings.subfields.engine,
            "vbm-svm-rfe": settings.vbm.engine,
            "rest-rfe-rf": settings.rest.source,
        }
        return engines.get(settings.preset, "embedded")

    def tagged(self, name: str) -> str:
        """Two engines never share a stage's or a cohort file's name."""
        return name if self.engine == "embedded" else f"{name}-{self.engine}"

    @property
    def name(self) -> str:
        return self.tagged(self.settings.name)

    @property
    def folder(self) -> str:
        """The study's folder, in the output folder."""
        return f"group/{self.name}"
