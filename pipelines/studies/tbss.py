"""The diffusion study: FA on the skeleton, group maps, and a classifier for each pair of groups."""

import re
from dataclasses import replace

from neurosieve.interfaces.participants import find_column
from neurosieve.interfaces.tables import squash
from neurosieve.methods.settings import atlas_name_of
from neurosieve.methods.validation.targets import how_like_a_patient
from neurosieve.pipelines.stages.stage import Stage
from neurosieve.pipelines.studies.common import (
    analysis_stage,
    gather_stage,
    report_stage,
    scanned_participants,
    stack_stage,
)
from neurosieve.pipelines.studies.context import Context, Contrast
from neurosieve.pipelines.studies.findings import group_maps_stage, group_table_stage
from neurosieve.pipelines.studies.tbss_scans import has_diffusion, imaging_stages

_BIPOLAR = re.compile(r"bd|bp|bip|bipolar.*")
_SMALLEST_GROUP = 4
"""A group that nobody asked for is only analysed if it can fill four folds."""


def plan(context: Context) -> list[Stage]:
    if not (sessions := [session for session in context.sessions if has_diffusion(session)]):
        return []
    skeleton, project = imaging_stages(context, sessions)
    atlas = context.settings.diffusion.atlas
    name = atlas_name_of(atlas) if atlas else "JuelichLobes"
    tracts = gather_stage(context, "tbss", project, {"Atlas": name, "Units": "FA"})
    voxels = stack_stage(context, "tbss-skeleton", project, {"Units": "FA"}, {"FA": "skeleton_fa"})
    if context.contrast is None:
        return [tracts, voxels]

    pairs, levels = comparisons(context, context.contrast)
    analyses, findings = [], []
    for folder, contrast in pairs.items():
        prefix = f"{folder}-" if folder else ""
        said = f", {contrast.positive[0]} vs {contrast.negative[0]}" if levels else ""
        analyses += [
            analysis_stage(context, [tracts], folder, title=f"Tracts{said}", contrast=contrast),
            analysis_stage(
                context,
                [voxels],
                f"{prefix}clusters",
                title=f"Skeleton clusters{said}",
                contrast=contrast,
                screening="clusters",
            ),
        ]
        findings += [
            group_maps_stage(
                context,
                voxels,
                f"{prefix}maps",
                title=f"FA on the skeleton{said}",
                contrast=contrast,
                atlas=skeleton,
                demographics=not levels,
            ),
            group_table_stage(
                context, tracts, f"{prefix}tracts", title=f"FA by tract{said}", contrast=contrast
            ),
        ]
    if levels:
        omnibus = group_maps_stage(
            context,
            voxels,
            "three-groups",
            title="FA on the skeleton, three groups",
            levels=levels,
            atlas=skeleton,
            demographics=True,
        )
        findings.insert(0, omnibus)
    return [report_stage(context, analyses, findings)]


def comparisons(context: Context, main: Contrast) -> tuple[dict[str, Contrast], list[str]]:
    """The contrasts by folder, the main one under "", and the groups of the F-test, if any.

    Where the main contrast leaves out a group of controls, each of its sides also meets them.
    """
    people = scanned_participants(context)
    sizes = people[find_column(people, main.target)].value_counts()
    labels = [str(label) for label in sizes.index[sizes >= _SMALLEST_GROUP]]
    patients = [label for label in labels if how_like_a_patient(label) > 0]
    bipolar = [label for label in labels if _BIPOLAR.fullmatch(squash(label))]
    if not main.positive and not main.negative and len(patients) == len(bipolar) == 1:
        main = replace(main, positive=tuple(patients), negative=tuple(bipolar))

    named = context.settings.diffusion.controls
    controls = [named] if named else [label for label in labels if how_like_a_patient(label) < 0]
    sides = [*main.positive, *main.negative]
    if len(main.positive) != 1 or len(main.negative) != 1 or len(controls) != 1:
        return {"": main}, []
    if controls[0].casefold() in map(str.casefold, sides):
        return {"": main}, []
    folders = [squash(side) for side in sides]
    if not all(folders) or len(set(folders)) < 2:
        folders = ["positive", "negative"]
    further = {
        f"{folder}-vs-controls": replace(main, positive=(side,), negative=tuple(controls))
        for folder, side in zip(folders, sides, strict=True)
    }
    return {"": main, **further}, [*controls, *sides]
