"""The node that names a model's most important features, by region and by network."""

from pathlib import Path
from typing import Any

import pandas as pd
from nipype.interfaces.base import File, SimpleInterface, TraitedSpec, traits

from neurosieve.interfaces.learning.brain import regions_named, save_regions
from neurosieve.interfaces.learning.reading import read_results
from neurosieve.interfaces.reports.page import Picture, Section, Table
from neurosieve.interfaces.reports.stored import save_sections
from neurosieve.interfaces.stats.findings import SectionsOutputs
from neurosieve.interfaces.storage import load_features
from neurosieve.interfaces.tables import read_written_table, write_table
from neurosieve.methods.resources import atlas_or_aal
from neurosieve.methods.rest.networks import anatomical_name, network_of, weight_by_network

TOP = 10
_MEASURES = {"fc": "connectivity", "reho": "ReHo", "falff": "fALFF"}


class _Inputs(TraitedSpec):
    results = traits.Dict(
        traits.Str, File(exists=True), mandatory=True, desc="by what is predicted"
    )
    matrices = File(exists=True, mandatory=True, desc="the feature set that names the regions")
    atlas = traits.Instance(Path)
    output_dir = traits.Instance(Path, mandatory=True)


class ImportantFeatures(SimpleInterface):
    """For each model: its ten most important features, their connectome, and its networks."""

    input_spec = _Inputs
    output_spec = SectionsOutputs

    def _run_interface(self, runtime: Any) -> Any:
        regions = load_features(self.inputs.matrices).names
        places = atlas_or_aal(self.inputs.atlas or None).centres()
        sections = [
            Section(f"Most important features: {name}", self._blocks(name, path, regions, places))
            for name, path in self.inputs.results.items()
        ]
        stored = save_sections(self.inputs.output_dir / "sections.json", sections)
        self._results["sections"] = str(stored)
        return runtime

    def _blocks(
        self, name: str, results: str, regions: tuple[str, ...], places: dict[str, Any]
    ) -> list[Any]:
        folder, stem = self.inputs.output_dir, "-".join(name.lower().split())
        ranked = _ranked(Path(results).parent / "tables" / "features.tsv", regions)
        top = ranked.head(TOP)
        named = pd.DataFrame(
            {
                "measure": top["label"],
                "regions": [" - ".join(map(anatomical_name, pair)) for pair in top["regions"]],
                "networks": [
                    " - ".join(dict.fromkeys(network_of(region) or "n/a" for region in pair))
                    for pair in top["regions"]
                ],
                "importance (%)": 100 * top["share"],
                "folds (%)": 100 * top["selected"],
            }
        )
        write_table(folder / f"{stem}_top.tsv", named.assign(feature=top["feature"]))
        caption = (
            "Importance is the share of the models' total, over the training folds; the last column"
            " says how many of them selected the feature. It describes the models, and is no test."
        )
        blocks: list[Any] = [Table(_in_tenths(named), caption)]
        if len(top) and all(region in places for region in regions):
            save_regions(picture := folder / f"{stem}.png", top, places)
            caption = "The same features. Lines are connections, and large dots regional measures."
            blocks.append(Picture(picture, caption))
        if all(map(network_of, regions)):
            networks = weight_by_network(ranked["regions"], ranked["share"], regions)
            write_table(folder / f"{stem}_networks.tsv", networks)
            caption = (
                "All importance by network. A connection between two networks counts half for each."
                " Compare each total with the network's share of the regions."
            )
            blocks.append(Table(_in_tenths(networks), caption))
        if not _beats_chance(read_results(Path(results).parent)):
            return [
                "This model does no better than chance on held-out people, so its features are not"
                f" shown. {folder.name}/{stem}_top.tsv lists them."
            ]
        return blocks


def _in_tenths(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**table.select_dtypes("number").map("{:.1f}".format))


def _beats_chance(results: dict[str, Any]) -> bool:
    metrics = results["metrics"]
    return bool(metrics["r2"] > 0 if "r2" in metrics else metrics["balanced_accuracy"] > 0.5)


def _ranked(path: Path, regions: tuple[str, ...]) -> pd.DataFrame:
    """The features that any fold used, the most important first, with their regions."""
    table = read_written_table(path, ("feature",))
    table = table[table["weight"] > 0].sort_values("weight", ascending=False, kind="stable")
    parts = table["feature"].str.extract(r"^(?:(before|after)_)?(fc|reho|falff)_(.*)$")
    return table.assign(
        share=table["weight"] / table["weight"].sum(),
        label=(parts[1].map(_MEASURES) + " " + parts[0].fillna("")).str.strip(),
        regions=[regions_named(names, regions) for names in parts[2]],
    )
