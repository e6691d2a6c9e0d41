"""Several classifiers of one contrast, in one table and one ROC figure."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, SimpleInterface, TraitedSpec, traits

from neurosieve.interfaces.learning.figures import roc_points, save_curves
from neurosieve.interfaces.learning.reading import comparison_table, read_predictions, read_results
from neurosieve.interfaces.reports.page import Link, Picture, Section
from neurosieve.interfaces.reports.stored import save_sections
from neurosieve.interfaces.stats.findings import SectionsOutputs
from neurosieve.interfaces.tables import write_table


class _Inputs(TraitedSpec):
    results = traits.Dict(traits.Str, File(exists=True), mandatory=True, desc="by title")
    title = traits.Str(mandatory=True)
    caption = traits.Str(mandatory=True)
    output_dir = traits.Instance(Path, mandatory=True)


class CompareClassifiers(SimpleInterface):
    input_spec = _Inputs
    output_spec = SectionsOutputs

    def _run_interface(self, runtime: Any) -> Any:
        folder = self.inputs.output_dir
        results = {title: Path(path).parent for title, path in self.inputs.results.items()}
        write_table(folder / "performance.tsv", comparison_table(results))
        curves = {
            title: roc_points(read_predictions(path), read_results(path)["positive"])
            for title, path in results.items()
        }
        save_curves(folder / "roc.png", curves)
        # The study's page has these figures already, among all its analyses.
        link = Link("Their performance as a table", f"{folder.name}/performance.tsv")
        picture = Picture(folder / "roc.png", self.inputs.caption)
        section = Section(self.inputs.title, [picture, link])
        self._results["sections"] = str(save_sections(folder / "sections.json", [section]))
        return runtime
