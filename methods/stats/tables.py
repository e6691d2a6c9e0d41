"""Tests over named columns: group differences, partial correlations and demographics."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from neurosieve.methods.images import Array
from neurosieve.methods.stats.design import as_numbers, make_design
from neurosieve.methods.stats.glm import fdr, fit_glm


def compare_columns(
    features: pd.DataFrame, target: Any, covariates: pd.DataFrame | None = None
) -> pd.DataFrame:
    """One row a feature: `feature`, `n`, `mean_<group>`s, `t` or `F`, `p` and the FDR's `q`.

    The target is as for `make_design`; a numeric one gives the partial `r` in place of the means.
    A feature that cannot be tested has no p-value, and is left out of the FDR.
    """
    design = make_design(target, covariates)
    fit = fit_glm(features.to_numpy(dtype=float), design, untestable=np.nan)
    table = pd.DataFrame({"feature": features.columns, "n": features.count().to_numpy()})
    if as_numbers(pd.Series(target)) is None:
        means = features.groupby(pd.Categorical(target), observed=True).mean()
        for group, row in means.iterrows():
            table[f"mean_{group}"] = row.to_numpy()
    else:
        table["r"] = fit.partial_r
    table[design.statistic] = fit.statistic
    return table.assign(p=fit.p, q=fdr(fit.p))


def partial_correlations(
    features: pd.DataFrame, scores: pd.DataFrame, covariates: pd.DataFrame | None = None
) -> pd.DataFrame:
    """`feature`, `score`, `n`, `r`, `p` and the FDR's `q` over all pairs.

    Each pair uses the rows that have both values, and needs a degree of freedom to spare.
    """
    parts = []
    for name, score in scores.astype(float).items():
        known = score.notna().to_numpy()
        design = make_design(
            score[known], None if covariates is None else covariates[known], strict=False
        )
        fit = fit_glm(features[known].to_numpy(dtype=float), design, untestable=np.nan)
        part = {
            "feature": features.columns,
            "score": name,
            "n": features[known].count().to_numpy(),
            "r": fit.partial_r,
            "p": fit.p,
        }
        parts.append(pd.DataFrame(part))
    if not parts:
        return pd.DataFrame(columns=["feature", "score", "n", "r", "p", "q"])
    table = pd.concat(parts, ignore_index=True)
    return table.assign(q=fdr(table["p"].to_numpy()))


def adjusted_pair(feature: pd.Series, score: pd.Series, covariates: pd.DataFrame) -> Array:
    """Rows x (score, feature), at the covariates' means: the points behind a partial r."""
    known = feature.notna() & score.notna()
    pair = np.column_stack([score[known], feature[known]]).astype(float)
    basis = make_design(pair[:, 0], covariates[known], strict=False).nuisance[:, 1:]
    return pair - basis @ (basis.T @ pair)


def demographics(participants: pd.DataFrame, groups: Any, columns: Sequence[str]) -> pd.DataFrame:
    """A paper's first table: `variable`, a summary for each group, `test`, `statistic` and `p`.

    Numbers get their mean (SD) and Student's t or an F. Categories get their counts and Pearson's
    chi-square, without the continuity correction.
    """
    groups = pd.Categorical(groups).remove_unused_categories()
    rows = []
    for name in columns:
        numbers = as_numbers(participants[name])
        rows.append(
            _categories_row(participants[name], groups)
            if numbers is None
            else _numbers_row(numbers, groups)
        )
    headings = [f"{group} (n = {count})" for group, count in groups.value_counts().items()]
    return pd.DataFrame(rows, columns=["variable", *headings, "test", "statistic", "p"])


def _numbers_row(numbers: pd.Series, groups: pd.Categorical) -> tuple[Any, ...]:
    summary = numbers.groupby(groups, observed=False).agg(["mean", "std"])
    digits = _decimals(summary["std"].max(), numbers.abs().max())
    cells = [
        f"{mean:.{digits}f} ({deviation:.{digits}f})".replace("nan", "n/a")
        if mean == mean
        else "n/a"
        for mean, deviation in summary.to_numpy()
    ]
    known = numbers.notna().to_numpy()
    design = make_design(groups[known], strict=False)
    fit = fit_glm(numbers.to_numpy()[known, None], design, untestable=np.nan)
    if np.isnan(fit.statistic[0]):
        return (numbers.name, *cells, None, np.nan, np.nan)
    # Matched groups would otherwise differ by a t of 7e-17, or of -0.
    return (numbers.name, *cells, design.statistic, round(fit.statistic[0], 10) + 0.0, fit.p[0])


def _decimals(deviation: float, largest: float) -> int:
    """Enough to show a standard deviation, or else the values, to two or three figures."""
    scale = next((size for size in (deviation, largest) if size > 1e-9 * largest), 1.0)
    return max(1 - math.floor(math.log10(scale / 2)), 0)


def _categories_row(column: pd.Series, groups: pd.Categorical) -> tuple[Any, ...]:
    counts = pd.crosstab(column.to_numpy(), groups).reindex(columns=groups.categories, fill_value=0)
    label = f"{column.name} ({' / '.join(map(str, counts.index))})"
    cells = [" / ".join(map(str, counts[group])) for group in counts]
    counts = counts.loc[:, counts.any()]
    if min(counts.shape) < 2:
        return (label, *cells, None, np.nan, np.nan)
    # By hand, because importing scipy.stats would add 0.4 s to every analysis.
    observed = counts.to_numpy()
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    statistic = ((observed - expected) ** 2 / expected).sum()
    dof = math.prod(size - 1 for size in observed.shape)
    return (label, *cells, "chi-square", statistic, special.chdtrc(dof, statistic))
