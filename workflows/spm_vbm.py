"""Voxel-based morphometry through SPM: Segment, DARTEL, Normalise to MNI Space, and Smooth."""

from collections.abc import Sequence
from pathlib import Path

from nipype import IdentityInterface, Merge, Node
from nipype.interfaces.utility import Select
from niworkflows.engine.workflows import LiterateWorkflow

from neurosieve.interfaces.spm.dartel import CheckMaps, Decompress, StoreTemplate, UnpackTemplate
from neurosieve.interfaces.spm.jobs import (
    DARTEL,
    DARTELExisting,
    DARTELNorm2MNI,
    NewSegment,
    Smooth,
)
from neurosieve.interfaces.spm.runtime import find_spm
from neurosieve.interfaces.spm.segmentation import CheckSegmentation, PrepareT1
from neurosieve.interfaces.spm.settings import SpmSettings
from neurosieve.methods.anat.settings import SegmentationSettings, VbmSettings
from neurosieve.workflows.anat import AS_IT_IS, MEASURED, SEGMENTED, init_store_tissues_wf, storing
from neurosieve.workflows.vbm import NORMALISED, init_store_maps_wf

# For each of SPM's six classes: its Gaussians, and whether to write it native and for DARTEL.
_CLASSES = (
    (1, (True, True)),
    (1, (True, True)),
    (2, (True, False)),
    (3, (False, False)),
    (4, (False, False)),
    (2, (False, False)),
)
_IMPORTED = {"gm_imported": "GM", "wm_imported": "WM"}


def init_spm_segment_wf(
    *, settings: SegmentationSettings, spm: SpmSettings, output_dir: Path
) -> LiterateWorkflow:
    """As `init_segment_wf`, and also `gm_imported` and `wm_imported`, which DARTEL takes."""
    installation = find_spm(spm)
    workflow = LiterateWorkflow(name="segment_wf")
    workflow.__desc__ = (
        "T1-weighted scans were segmented into grey matter, white matter and CSF by unified"
        f" segmentation (Ashburner and Friston 2005) in {installation.description}, with a bias"
        f" field of {settings.bias_fwhm:g} mm FWHM."
    )
    inputnode = Node(IdentityInterface(["t1w"]), name="inputnode")
    stored = [*SEGMENTED, *MEASURED]
    outputnode = Node(
        IdentityInterface([*stored, *_IMPORTED, "quality", "notes"]), name="outputnode"
    )
    prepare = Node(PrepareT1(), name="prepare")
    segment = Node(
        NewSegment(
            installation,
            channel_info=(0.001, settings.bias_fwhm, (False, True)),
            tissues=[
                ((str(installation.tissue_priors), number), gaussians, native, (False, False))
                for number, (gaussians, native) in enumerate(_CLASSES, start=1)
            ],
            write_deformation_fields=[False, True],
        ),
        name="segment",
        mem_gb=3,
    )
    check = Node(CheckSegmentation(), name="check")
    store = init_store_tissues_wf(output_dir=output_dir, engine="spm")
    sinks = {
        field: {"label": label, "desc": "spmImported", "suffix": "probseg", **AS_IT_IS}
        for field, label in _IMPORTED.items()
    }
    sources = {field: (check, field) for field in _IMPORTED}
    workflow.connect([
        (inputnode, prepare, [("t1w", "t1w")]),
        (prepare, segment, [("t1w", "channel_files")]),
        (segment, check, [("native_class_images", "native"), ("dartel_input_images", "imported"),
                          ("bias_corrected_images", "corrected"),
                          ("forward_deformation_field", "deformation"),
                          ("transformation_mat", "parameters")]),
        (inputnode, store, [("t1w", "inputnode.t1w")]),
        (check, store, [(field, f"inputnode.{field}") for field in (*SEGMENTED, "coverage")]),
        (check, outputnode, [("quality", "quality"), ("notes", "notes")]),
        (store, outputnode, [(f"outputnode.{field}", field) for field in stored]),
        *storing(sinks, sources, inputnode, outputnode, output_dir),
    ])  # fmt: skip
    return workflow


def init_dartel_wf(
    *, spm: SpmSettings, labels: Sequence[str], output_dir: Path, file_name: str
) -> LiterateWorkflow:
    """From lists of `gm_imported` and `wm_imported` to `template`, and `flow_fields` by label."""
    installation = find_spm(spm)
    workflow = LiterateWorkflow(name="template_wf")
    workflow.__desc__ = (
        "A template of the cohort's grey and white matter was built with DARTEL (Ashburner 2007),"
        " and tied to MNI space by an affine fit to the tissue priors."
    )
    inputnode = Node(IdentityInterface(list(_IMPORTED)), name="inputnode")
    outputnode = Node(IdentityInterface(["template", "flow_fields"]), name="outputnode")
    gm, wm = (Node(Decompress(), name=tissue) for tissue in ("gm", "wm"))
    tissues = Node(Merge(2, no_flatten=True), name="tissues")
    dartel = Node(DARTEL(installation), name="dartel", mem_gb=2)
    # SPM fits the template's affine only on the way to warping something: one image will do.
    first_gm, first_flow = (Node(Select(index=0), name=f"first_{what}") for what in ("gm", "flow"))
    to_mni = Node(DARTELNorm2MNI(installation, fwhm=0), name="to_mni")
    store = Node(
        StoreTemplate(labels=list(labels), out_file=str(output_dir / file_name)), name="store"
    )
    workflow.connect([
        (inputnode, gm, [("gm_imported", "files")]),
        (inputnode, wm, [("wm_imported", "files")]),
        (gm, tissues, [("files", "in1")]),
        (wm, tissues, [("files", "in2")]),
        (tissues, dartel, [("out", "image_files")]),
        (gm, first_gm, [("files", "inlist")]),
        (dartel, first_flow, [("dartel_flow_fields", "inlist")]),
        (dartel, to_mni, [("final_template_file", "template_file")]),
        (first_gm, to_mni, [("out", "apply_to_files")]),
        (first_flow, to_mni, [("out", "flowfield_files")]),
        (dartel, store, [("template_files", "rounds"), ("dartel_flow_fields", "flow_fields")]),
        (to_mni, store, [("normalization_parameter_file", "affine")]),
        (store, outputnode, [("template", "template"), ("flow_fields", "flow_fields")]),
    ])  # fmt: skip
    return workflow


def init_spm_warp_wf(
    *, settings: VbmSettings, spm: SpmSettings, output_dir: Path, flow_field: Path | None = None
) -> LiterateWorkflow:
    """As `init_warp_wf`, from lists of `native` and `imported` grey and white matter.

    A session that helped to build the template has its `flow_field`; any other is registered here.
    """
    installation = find_spm(spm)
    target = "that template" if settings.template == "study" else "a saved DARTEL template"
    workflow = LiterateWorkflow(name="warp_wf")
    workflow.__desc__ = (
        f"Grey and white matter were warped through {target} to MNI space at 1.5 mm, modulated,"
        f" and smoothed with a {settings.fwhm:g} mm FWHM Gaussian kernel."
    )
    inputnode = Node(
        IdentityInterface(["t1w", "native", "imported", "mni_to_native", "template"]),
        name="inputnode",
    )
    stored = [*NORMALISED, "features", "figures"]
    outputnode = Node(IdentityInterface([*stored, "quality"]), name="outputnode")
    native = Node(Decompress(), name="native")
    template = Node(UnpackTemplate(), name="template")
    normalise = Node(DARTELNorm2MNI(installation, modulate=True, fwhm=0), name="normalise")
    smooth = Node(Smooth(installation, fwhm=settings.fwhm), name="smooth")
    check = Node(CheckMaps(fwhm=settings.fwhm), name="check")
    store = init_store_maps_wf(settings=settings, output_dir=output_dir, engine="spm")

    if flow_field is None:
        imported = Node(Decompress(), name="imported")
        register = Node(DARTELExisting(installation), name="register", mem_gb=2)
        workflow.connect([
            (inputnode, imported, [("imported", "files")]),
            (imported, register, [("files", "images")]),
            (template, register, [("rounds", "templates")]),
            (register, normalise, [("flow_field", "flowfield_files")]),
        ])  # fmt: skip
    else:
        flow = Node(Decompress(files=[flow_field]), name="flow")
        workflow.connect(flow, "files", normalise, "flowfield_files")
    workflow.connect([
        (inputnode, native, [("native", "files")]),
        (inputnode, template, [("template", "template")]),
        (template, normalise, [("final", "template_file"), ("affine", "affine_file")]),
        (native, normalise, [("files", "apply_to_files")]),
        (normalise, smooth, [("normalized_files", "in_files")]),
        (inputnode, check, [(field, field) for field in ("t1w", "native", "mni_to_native")]),
        (normalise, check, [("normalized_files", "modulated")]),
        (smooth, check, [("smoothed_files", "smoothed")]),
        (inputnode, store, [("t1w", "inputnode.t1w")]),
        (check, store, [(field, f"inputnode.{field}") for field in NORMALISED]),
        (check, outputnode, [("quality", "quality")]),
        (store, outputnode, [(f"outputnode.{field}", field) for field in stored]),
    ])  # fmt: skip
    return workflow
