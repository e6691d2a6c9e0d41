"""What the VBM paper adds to the shared analyses: its parcels, and its four classifiers' figure."""

from pathlib import Path

from nipype import IdentityInterface, MapNode, Node
from niworkflows.engine.workflows import LiterateWorkflow

from neurosieve.interfaces.anat.tissues import RegionalVolumes
from neurosieve.interfaces.cohort import GatherFeatures
from neurosieve.interfaces.stats.classifiers import CompareClassifiers
from neurosieve.interfaces.stats.parcels import SaveParcels
from neurosieve.workflows.single import single_node_wf


def init_parcels_wf(*, output_dir: Path, stem: str) -> LiterateWorkflow:
    """From lists of modulated `gm` and `wm` maps to `features` and their `atlas`."""
    workflow = LiterateWorkflow(name="parcels_wf")
    workflow.__desc__ = (
        "They were also summed in 1,024 contiguous parcels of nearly equal size, made by bisecting"
        " AAL's 90 cerebral regions."
    )
    inputnode = Node(IdentityInterface(fields=["gm", "wm", "rows", "provenance"]), name="inputnode")
    parcels = Node(SaveParcels(stem=str(output_dir / f"{stem}_dseg")), name="parcels")
    volumes = MapNode(RegionalVolumes(), iterfield=["gm", "wm"], name="volumes")
    gather = Node(GatherFeatures(stem=str(output_dir / stem)), name="gather")
    outputnode = Node(IdentityInterface(fields=["features", "atlas"]), name="outputnode")
    workflow.connect(
        [
            (inputnode, volumes, [("gm", "gm"), ("wm", "wm")]),
            (inputnode, gather, [("rows", "rows"), ("provenance", "provenance")]),
            (parcels, volumes, [("atlas", "atlas")]),
            (parcels, outputnode, [("atlas", "atlas")]),
            (volumes, gather, [("features", "tables")]),
            (gather, outputnode, [("features", "features")]),
        ]
    )
    return workflow


def init_classifiers_wf(*, output_dir: Path) -> LiterateWorkflow:
    """From `results` by title to `sections`."""
    compare = CompareClassifiers(
        title="Significant clusters and parcels as features",
        caption="ROC curves of the held-out scores, with the clusters and parcels found anew in"
        " each training fold. Where none was significant, the strongest stood in; each report"
        " counts this.",
        output_dir=output_dir,
    )
    return single_node_wf("classifiers", compare, ["results"])
