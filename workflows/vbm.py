"""Voxel-based morphometry: the study template, and each subject's modulated maps."""

from pathlib import Path
from typing import Any

from nipype import IdentityInterface, Node
from niworkflows.engine.workflows import LiterateWorkflow

from neurosieve.interfaces.anat.figures import TemplateOverlay
from neurosieve.interfaces.anat.morphometry import BuildTissueTemplate, NormaliseTissues
from neurosieve.interfaces.anat.tissues import RegionalVolumes
from neurosieve.methods.anat.settings import VbmSettings
from neurosieve.methods.registration.template import ROUNDS
from neurosieve.workflows.anat import AS_IT_IS, SPACE, description, storing, warp_entities
from neurosieve.workflows.single import single_node_wf

NORMALISED = ("gm_modulated", "wm_modulated", "gm_map", "wm_map")
"""The files that every engine's warp gives: modulated maps, and the same smoothed."""
_NATIVE = ("t1w", "gm", "wm", "mni_to_native")


def init_template_wf(*, output_dir: Path, file_name: str, nprocs: int = 1) -> LiterateWorkflow:
    """From lists of `t1w`, `gm`, `wm` and `mni_to_native` to `template`."""
    methods = (
        "An unbiased template of the cohort's grey and white matter was built in MNI space, in"
        f" {len(ROUNDS)} rounds of registration and averaging (Avants et al. 2010)."
    )
    build = BuildTissueTemplate(out_file=str(output_dir / file_name), nprocs=nprocs)
    return single_node_wf("template", build, _NATIVE, methods)


def init_warp_wf(*, settings: VbmSettings, output_dir: Path) -> LiterateWorkflow:
    """From a session's segmentation, and a `template` if there is one, to its maps and features."""
    target = {"study": "that template", "mni": "the tissue priors"}.get(
        str(settings.template), "a saved study template"
    )
    workflow = LiterateWorkflow(name="warp_wf")
    workflow.__desc__ = (
        f"Grey and white matter were warped together to {target} by diffeomorphic demons"
        " (Vercauteren et al. 2009), resampled at 1.5 mm, modulated by the Jacobian determinant"
        f" and smoothed with a {settings.fwhm:g} mm FWHM Gaussian kernel."
    )
    inputnode = Node(IdentityInterface(fields=[*_NATIVE, "template"]), name="inputnode")
    normalise = Node(NormaliseTissues(fwhm=settings.fwhm), name="normalise", mem_gb=1)
    store = init_store_maps_wf(settings=settings, output_dir=output_dir)
    stored = [*NORMALISED, "features", "figures"]
    fields = [*stored, "template_to_native", "quality"]
    outputnode = Node(IdentityInterface(fields=fields), name="outputnode")
    sinks = {"template_to_native": warp_entities(SPACE) | {"desc": "vbm"}}
    sources = {"template_to_native": (normalise, "template_to_native")}
    workflow.connect(
        [
            (inputnode, normalise, [(field, field) for field in (*_NATIVE, "template")]),
            (inputnode, store, [("t1w", "inputnode.t1w")]),
            (normalise, store, [(field, f"inputnode.{field}") for field in NORMALISED]),
            (normalise, outputnode, [("quality", "quality")]),
            (store, outputnode, [(f"outputnode.{field}", field) for field in stored]),
            *storing(sinks, sources, inputnode, outputnode, output_dir),
        ]
    )
    return workflow


def init_store_maps_wf(
    *, settings: VbmSettings, output_dir: Path, engine: str = "embedded"
) -> LiterateWorkflow:
    """Store any engine's `NORMALISED` under the name of `t1w`, and add `features` and `figures`."""
    atlas = "AAL (Tzourio-Mazoyer et al. 2002)" if settings.atlas is None else settings.atlas.name
    workflow = LiterateWorkflow(name="store_maps_wf")
    workflow.__desc__ = f" The unsmoothed modulated maps were summed in each region of {atlas}."
    inputnode = Node(IdentityInterface(fields=["t1w", *NORMALISED]), name="inputnode")
    fields = [*NORMALISED, "features", "figures"]
    outputnode = Node(IdentityInterface(fields=fields), name="outputnode")
    regions = Node(RegionalVolumes(atlas=settings.atlas and str(settings.atlas)), name="regions")
    overlay = Node(TemplateOverlay(), name="overlay")
    sinks: dict[str, dict[str, Any]] = {
        f"{tissue}_{kind}": {
            "space": SPACE,
            "label": tissue.upper(),
            "desc": description(engine, what),
            "suffix": "probseg",
            **AS_IT_IS,
        }
        for tissue in ("gm", "wm")
        for kind, what in {"modulated": "modulated", "map": "smoothed"}.items()
    }
    sinks["features"] = {"desc": description(engine, "vbm"), "suffix": "features"}
    sinks["figures"] = sinks["gm_modulated"] | {
        "datatype": "figures",
        "compress": None,
        "Caption": "Modulated grey matter, under the outlines of the MNI tissue priors.",
    }
    sources = {field: (inputnode, field) for field in NORMALISED}
    sources |= {"features": (regions, "features"), "figures": (overlay, "figure")}
    workflow.connect(
        [
            (inputnode, regions, [("gm_modulated", "gm"), ("wm_modulated", "wm")]),
            (inputnode, overlay, [("gm_modulated", "background")]),
            *storing(sinks, sources, inputnode, outputnode, output_dir),
        ]
    )
    return workflow
