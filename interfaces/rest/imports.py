"""Nodes that start from what fMRIPrep, XCP-D or DPABI already made."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, SimpleInterface, TraitedSpec, isdefined, traits

from neurosieve.interfaces.rest.foreign import read_mean_fd, read_motion, read_region_signals
from neurosieve.interfaces.rest.measures import RunOutputs, store_connectivity
from neurosieve.interfaces.rest.store import Store
from neurosieve.methods.gaps import filled_volumes
from neurosieve.methods.images import new_image, open_scan
from neurosieve.methods.registration.transform import Transform
from neurosieve.methods.rest.inspection import exclusion
from neurosieve.methods.rest.regions import connectivity_features, correlations
from neurosieve.methods.rest.resampling import to_standard_space
from neurosieve.methods.rest.settings import RestSettings
from neurosieve.methods.rest.space import standard_grid
from neurosieve.methods.rest.streaming import write_series


class _FmriprepInputs(TraitedSpec):
    bold = File(exists=True, mandatory=True, desc="preprocessed, in an MNI space")
    confounds = File(exists=True, mandatory=True)
    tr = traits.Float(mandatory=True)
    settings = traits.Instance(RestSettings, mandatory=True)


class _FmriprepOutputs(TraitedSpec):
    bold = File(exists=True)
    motion = File(exists=True)


class ImportFmriprep(SimpleInterface):
    """The series on the standard grid and its motion, both without the first volumes."""

    input_spec = _FmriprepInputs
    output_spec = _FmriprepOutputs

    def _run_interface(self, runtime: Any) -> Any:
        settings, source, folder = self.inputs.settings, Path(self.inputs.bold), Path(runtime.cwd)
        image, affine = open_scan(source, ndim=4)
        motion = read_motion(Path(self.inputs.confounds), image.shape[3])[settings.drop_volumes :]
        np.savetxt(folder / "motion.txt", motion)
        volumes = to_standard_space(
            filled_volumes(source, settings.drop_volumes),
            new_image(np.zeros(image.shape[:3], dtype=bool), affine),
            np.tile(np.eye(4), (len(motion), 1, 1)),
            Transform(),
            settings.voxel_mm,
        )
        grid = standard_grid(settings.voxel_mm)
        bold = write_series(folder / "bold.nii", volumes, grid.affine, self.inputs.tr)
        self._results.update(bold=str(bold), motion=str(folder / "motion.txt"))
        return runtime


class _TimeseriesInputs(TraitedSpec):
    table = File(exists=True, mandatory=True)
    motion = File(exists=True, desc="XCP-D's motion table, or DPABI's FD")
    outliers = File(exists=True, desc="the volumes that XCP-D censors")
    atlas = traits.Str(mandatory=True)
    settings = traits.Instance(RestSettings, mandatory=True)
    store = traits.Instance(Store, mandatory=True)


class ImportTimeseries(SimpleInterface):
    """Connectivity from region signals that are already denoised."""

    input_spec = _TimeseriesInputs
    output_spec = RunOutputs

    def _run_interface(self, runtime: Any) -> Any:
        inputs = self.inputs
        outliers = Path(inputs.outliers) if isdefined(inputs.outliers) else None
        signals = read_region_signals(Path(inputs.table), inputs.settings, outliers)
        quality = {"mean_fd": read_mean_fd(Path(inputs.motion))} if isdefined(inputs.motion) else {}
        summary = {
            "name": Path(inputs.table).name,
            "quality": quality,
            "figures": [],
            "excluded": exclusion(quality, inputs.settings),
        }
        if not summary["excluded"]:
            features = connectivity_features(correlations(signals.to_numpy()), list(signals))
            summary |= store_connectivity(inputs.store, signals, features, inputs.atlas)
        self._results["summary"] = summary
        return runtime
