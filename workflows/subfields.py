"""The embedded engine for subregions."""

import re
from pathlib import Path
from typing import Any

from nipype import IdentityInterface, Node
from niworkflows.engine.workflows import LiterateWorkflow

from neurosieve.interfaces.subregions.atlas import PrepareAtlas
from neurosieve.interfaces.subregions.measure import JudgeVolumes, SegmentSubregions
from neurosieve.methods.subregions.settings import SubfieldSettings
from neurosieve.workflows.anat import SEGMENTED, storing
from neurosieve.workflows.single import single_node_wf

JUDGED = ("volumes", "quality", "excluded")
CAPTION = "Coronal slices from front to back, then each side's sagittal slice; plain, and labelled."

_ATLASES = {
    "juelich": "the Neuromorphometrics outlines of the hippocampus and amygdala, divided in the"
    " ratios of the Jülich cytoarchitectonic probabilities (Amunts et al. 2005)",
    "freesurfer": "FreeSurfer's probabilistic atlas in MNI space (Iglesias et al. 2015; Saygin et"
    " al. 2017)",
}


def init_atlas_wf(*, settings: SubfieldSettings, output_dir: Path) -> LiterateWorkflow:
    """Its output is `atlas`."""
    name = f"space-MNI152NLin2009cAsym_seg-{_entity(settings)}_probseg.nii.gz"
    workflow = single_node_wf("subregion_atlas", PrepareAtlas(settings=settings), ["out_file"])
    workflow.inputs.inputnode.out_file = output_dir / name
    return workflow


def init_subregions_wf(*, settings: SubfieldSettings, output_dir: Path) -> LiterateWorkflow:
    """From `t1w`, its `SEGMENTED` files and `atlas` to `features`, `labels` and `JUDGED`."""
    workflow = LiterateWorkflow(name="subregions_wf")
    atlas = _ATLASES.get(settings.atlas, f"the atlas {settings.atlas_name}")
    removed = " grey matter that white matter parted from the hippocampus was removed,"
    removed *= settings.remove_cortex
    workflow.__desc__ = (
        f"Hippocampal and amygdala subregions were defined by {atlas}. The medial temporal lobes of"
        " the ICBM 2009c template were warped to each scan by diffeomorphic registration, the"
        f" borders were refined with a partial-volume mixture model of its intensities,{removed}"
        " and volumes were taken as summed probabilities. Scans were excluded if they matched the"
        f" template with a correlation below {settings.min_registration_score:g}."
        f" {asymmetry_rule(settings)}"
    )
    inputnode = Node(IdentityInterface(fields=["t1w", "atlas", *SEGMENTED]), name="inputnode")
    segment = Node(
        SegmentSubregions(remove_cortex=settings.remove_cortex), name="segment", mem_gb=1
    )
    judge = Node(JudgeVolumes(settings=settings), name="judge")
    named = {"segmentation": _entity(settings)}
    sinks: dict[str, dict[str, Any]] = {
        "features": {**named, "suffix": "features", "Engine": "embedded", "Units": "mm3"},
        "labels": {**named, "suffix": "dseg", "check_hdr": False},
        "label_names": {**named, "suffix": "dseg"},
        "figures": {**named, "datatype": "figures", "suffix": "dseg", "Caption": CAPTION},
    }
    sinks["features"]["Atlas"] = settings.atlas_name
    sources = {
        "features": (judge, "features"),
        "labels": (segment, "labels"),
        "label_names": (segment, "label_names"),
        "figures": (segment, "figure"),
    }
    outputnode = Node(IdentityInterface(fields=[*sinks, *JUDGED]), name="outputnode")
    workflow.connect(
        [
            (inputnode, segment, [(field, field) for field in ("atlas", *SEGMENTED)]),
            (segment, judge, [("volumes_mm3", "volumes_mm3"), ("quality", "quality")]),
            (judge, outputnode, [(field, field) for field in JUDGED]),
            *storing(sinks, sources, inputnode, outputnode, output_dir),
        ]
    )
    return workflow


def asymmetry_rule(settings: SubfieldSettings) -> str:
    return (
        "A scan whose left and right hippocampus or amygdala differed by more than"
        f" {settings.max_asymmetry:.0%} of their mean was excluded."
    )


def _entity(settings: SubfieldSettings) -> str:
    return re.sub("[^a-zA-Z0-9]", "", settings.atlas_name) or "custom"
