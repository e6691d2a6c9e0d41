"""Corrected group maps of a voxel set."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurosieve.interfaces.reports.page import Notice, Picture
from neurosieve.interfaces.stats.figures import StatisticalMap, save_peaks, save_slices
from neurosieve.interfaces.stats.findings import Blocks, Findings, first_rows
from neurosieve.interfaces.stats.groups import Groups
from neurosieve.interfaces.tables import write_table
from neurosieve.methods.errors import InputError
from neurosieve.methods.images import Image, new_image, voxels
from neurosieve.methods.resources import atlas_or_aal
from neurosieve.methods.stats.inference import MapResult, infer_maps
from neurosieve.methods.stats.random_fields import is_thin

_PEAKS_SHOWN = 6
_LIBERAL = (
    "This correction assumes that the noise is Gaussian and equally smooth everywhere. Brain maps"
    " are not, and it can then give too many findings (Eklund et al. 2016). Confirm them with"
    " stats.correction=permutation."
)


class GroupMaps(Findings):
    """Writes each channel's maps, `clusters.tsv` and their pictures."""

    def _test(self, groups: Groups, scratch: Path) -> tuple[Blocks, pd.DataFrame, dict[str, Any]]:
        settings, folder = self.inputs.settings, self.inputs.output_dir
        values, layout = groups.features.values, groups.features.layout
        if layout is None:
            raise InputError(f"{Path(self.inputs.features).name} holds no voxel maps.")
        atlas = atlas_or_aal(settings.atlas or self.inputs.atlas)
        result = infer_maps(
            values, layout, groups.design, settings, blocks=groups.sites, scratch=scratch
        )
        table = result.table(atlas)
        write_table(folder / "clusters.tsv", table)
        statistic = groups.design.statistic
        maps = _write_maps(folder, result, groups)

        blocks: Blocks = [_verdict(table, result, groups)]
        if result.noise:
            blocks += [_smoothness(result), Notice(_LIBERAL)]
        if len(table):
            caption = f"Significant clusters, with the peak's {statistic} and MNI position."
            peaks = save_peaks(folder / "figures/peaks.png", maps, table.head(_PEAKS_SHOWN))
            blocks += [
                first_rows(_for_reading(table, statistic), caption, "clusters.tsv"),
                Picture(peaks, "The clusters through their peaks, the strongest first."),
            ]
        blocks += slice_pictures(folder, maps, statistic)
        names = [f"{row.cluster}. {row.map} {row.region}" for row in table.itertuples()]
        summary = {
            "statistic": statistic,
            "voxels_tested": np.count_nonzero(result.tested),
            "clusters": len(table),
            "smallest_corrected_p": result.p.min(),
            "noise": {channel: asdict(noise) for channel, noise in result.noise.items()},
        }
        return blocks, pd.DataFrame(result.clusters.means(values), columns=names), summary


def _verdict(table: pd.DataFrame, result: MapResult, groups: Groups) -> str:
    if table.empty:
        return f"Nothing is significant; the smallest corrected p is {result.p.min():.2g}."
    top = table.iloc[0]
    count = (
        "One cluster is significant:"
        if len(table) == 1
        else f"{len(table):,} clusters are significant. In the strongest,"
    )
    return (
        f"{count} {top['map']} {groups.effect(top['peak'])} ({top['region'].replace('_', ' ')};"
        f" {top['volume_mm3']:,} mm³, corrected p = {top['p_corrected']:.2g})."
    )


def _smoothness(result: MapResult) -> str:
    return " ".join(
        f"The smoothness of {channel} is {' x '.join(f'{mm:.1f}' for mm in noise.fwhm_mm)} mm"
        f" FWHM, so a cluster needs {noise.min_voxels:,} or more voxels."
        for channel, noise in result.noise.items()
    )


def _for_reading(table: pd.DataFrame, statistic: str) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "cluster": table["cluster"],
            "map": table["map"],
            "regions": table["composition"].replace("", None).fillna(table["region"]),
            "voxels": table["voxels"].astype(float),
            "mm³": table["volume_mm3"].astype(float),
            f"peak {statistic}": table["peak"],
            **{axis: table[axis].round().astype(int) for axis in "xyz"},
            "corrected p": table["p_corrected"].map("{:.2g}".format),
        }
    ).replace({"regions": "_"}, " ", regex=True)


def _write_maps(folder: Path, result: MapResult, groups: Groups) -> dict[str, StatisticalMap]:
    layout = result.layout
    numbers = np.zeros(len(result.p))
    for number, columns in enumerate(result.clusters.members(), start=1):
        numbers[columns] = number
    maps = {}
    for channel, name in enumerate(layout.channels):
        clusters = new_image(voxels(layout.image(numbers, channel)).astype(np.int32), layout.affine)
        clusters.to_filename(folder / f"label-{name}_desc-clusters_dseg.nii.gz")
        layout.image(-np.log10(result.p), channel).to_filename(
            folder / f"label-{name}_stat-logp_desc-corrected_statmap.nii.gz"
        )
        values = layout.image(result.statistic, channel)
        maps[name] = write_statistic(folder, name, values, clusters, groups)
        if is_thin(layout.masks[channel]):
            maps[name] = maps[name].thickened()
    return maps


def write_statistic(
    folder: Path, channel: str, values: Image, significant: Image, groups: Groups
) -> StatisticalMap:
    """Save a t or F map whole and where it is significant, with its degrees of freedom."""
    design = groups.design
    is_t = design.effect_dof == 1
    intent = ("t test", (design.dof,)) if is_t else ("f test", (design.effect_dof, design.dof))
    masked = new_image(voxels(values) * (voxels(significant) > 0), values.affine)
    for image, entity in ((values, ""), (masked, "_desc-significant")):
        image.header.set_intent(*intent)
        image.to_filename(
            folder / f"label-{channel}_stat-{design.statistic}{entity}_statmap.nii.gz"
        )
    height = values if is_t else new_image(np.sqrt(voxels(values)), values.affine)
    return StatisticalMap(height, significant)


def slice_pictures(folder: Path, maps: dict[str, StatisticalMap], statistic: str) -> list[Picture]:
    return [
        Picture(
            save_slices(folder / f"figures/{channel}.png", shown, statistic),
            f"{channel}: the whole {statistic} map. Only what is outlined is significant.",
        )
        for channel, shown in maps.items()
    ]
