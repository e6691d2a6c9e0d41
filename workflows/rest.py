"""A session's resting runs to its features: from raw scans, fMRIPrep, or region time series."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nipype import IdentityInterface, Merge, Node
from niworkflows.engine.workflows import LiterateWorkflow

from neurosieve.interfaces.rest.imports import ImportFmriprep, ImportTimeseries
from neurosieve.interfaces.rest.measures import CombineRuns, MeasureRun
from neurosieve.interfaces.rest.preprocess import CentreMotion, PrepareRun, SmoothSeries
from neurosieve.interfaces.rest.store import Store
from neurosieve.interfaces.spm.settings import SpmSettings
from neurosieve.methods.rest.description import describe_denoising
from neurosieve.methods.rest.settings import RestSettings
from neurosieve.workflows.rest_preprocess import init_preprocess_wf
from neurosieve.workflows.single import single_node_wf
from neurosieve.workflows.spm_rest import init_spm_rest_wf

Run = dict[str, Any]
"""The keyword arguments of one run's workflow, and `source_file`, the name of its derivatives."""


def init_rest_wf(
    *,
    settings: RestSettings,
    output_dir: Path,
    source: str,
    space: str,
    runs: Sequence[Run],
    notes: Sequence[str] = (),
) -> LiterateWorkflow:
    """Each run by the workflow of its `source`, then the mean of the usable runs."""
    init_run_wf: Any = {"fmriprep": init_fmriprep_run_wf, "timeseries": init_timeseries_run_wf}.get(
        source, init_raw_run_wf
    )
    workflow = LiterateWorkflow(name="rest_wf")
    stores = [Store(output_dir, run["source_file"], source, space) for run in runs]
    merge = Node(Merge(len(runs)), name="merge")
    combine = Node(CombineRuns(store=stores[0], notes=list(notes)), name="combine")
    fields = CombineRuns.output_spec().copyable_trait_names()
    outputnode = Node(IdentityInterface(fields), name="outputnode")
    for number, (run, store) in enumerate(zip(runs, stores, strict=True), start=1):
        arguments = {key: value for key, value in run.items() if key != "source_file"}
        run_wf = init_run_wf(settings=settings, store=store, name=f"run_{number}", **arguments)
        workflow.connect(run_wf, "outputnode.summary", merge, f"in{number}")
    workflow.connect([
        (merge, combine, [("out", "summaries")]),
        (combine, outputnode, [(field, field) for field in fields]),
    ])  # fmt: skip
    return workflow


def init_raw_run_wf(
    *,
    settings: RestSettings,
    store: Store,
    bold: Path,
    tr: float,
    slice_axis: int,
    slice_times: Sequence[float],
    t1: Path | None = None,
    mni_to_t1: Path | None = None,
    spm: SpmSettings | None = None,
    name: str = "run_wf",
) -> LiterateWorkflow:
    """One raw run, through SPM if `spm` is given."""
    workflow = LiterateWorkflow(name=name)
    workflow.__desc__ = f"The first {settings.drop_volumes} volumes of each run were dropped. "
    workflow.__postdesc__ = describe_denoising(settings)
    if spm is None:
        engine = init_preprocess_wf(settings=settings)
    else:
        engine = init_spm_rest_wf(settings=settings, spm=spm, slice_timing=bool(slice_times))
    engine.inputs.inputnode.tr = tr
    engine.inputs.inputnode.slice_times = list(slice_times)
    if t1 is not None:
        engine.inputs.inputnode.t1, engine.inputs.inputnode.mni_to_t1 = str(t1), str(mni_to_t1)
    prepare = Node(
        PrepareRun(bold=bold, tr=tr, drop_volumes=settings.drop_volumes, slice_axis=slice_axis),
        name="prepare",
    )
    centre = Node(CentreMotion(), name="centre")
    measure = Node(MeasureRun(tr=tr, settings=settings, store=store), name="measure", mem_gb=1)
    outputnode = Node(IdentityInterface(["summary"]), name="outputnode")
    workflow.connect([
        (prepare, engine, [("bold", "inputnode.bold")]),
        (engine, centre, [("outputnode.motion", "motion"), ("outputnode.reference", "reference")]),
        (engine, measure, [("outputnode.bold", "bold"), ("outputnode.smoothed", "smoothed")]),
        (centre, measure, [("motion", "motion")]),
        (measure, outputnode, [("summary", "summary")]),
    ])  # fmt: skip
    return workflow


def init_fmriprep_run_wf(
    *,
    settings: RestSettings,
    store: Store,
    bold: Path,
    confounds: Path,
    tr: float,
    name: str = "run_wf",
) -> LiterateWorkflow:
    """One run that fMRIPrep put in an MNI space."""
    workflow = LiterateWorkflow(name=name)
    workflow.__desc__ = (
        "Runs preprocessed by fMRIPrep (Esteban et al. 2019) were resampled to"
        f" {settings.voxel_mm:g} mm, without their first {settings.drop_volumes} volumes. "
        + describe_denoising(settings)
    )
    regrid = Node(
        ImportFmriprep(bold=bold, confounds=confounds, tr=tr, settings=settings), name="regrid"
    )
    smooth = Node(SmoothSeries(tr=tr, fwhm_mm=settings.fwhm_mm), name="smooth")
    measure = Node(MeasureRun(tr=tr, settings=settings, store=store), name="measure", mem_gb=1)
    outputnode = Node(IdentityInterface(["summary"]), name="outputnode")
    workflow.connect([
        (regrid, smooth, [("bold", "bold")]),
        (regrid, measure, [("bold", "bold"), ("motion", "motion")]),
        (smooth, measure, [("bold", "smoothed")]),
        (measure, outputnode, [("summary", "summary")]),
    ])  # fmt: skip
    return workflow


def init_timeseries_run_wf(*, table: Path, name: str = "run", **inputs: Any) -> LiterateWorkflow:
    """One table of region signals; `inputs` are the others of `ImportTimeseries`."""
    methods = (
        "Connectivity was Fisher's z of the Pearson correlation between imported region time"
        " series, which were not denoised again, without any volumes that XCP-D censored,"
        " averaged over a session's runs. "
    )
    workflow = single_node_wf(name, ImportTimeseries(**inputs), ["table"], methods)
    workflow.inputs.inputnode.table = str(table)
    return workflow
