"""The `learning.*` settings."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from neurosieve.methods.settings import Settings, one_name_is_a_list

ModelName = Literal[
    "sbe-svm",
    "sfs-svm",
    "sffs-svm",
    "sbfs-svm",
    "ttest-svm",
    "fdr-svm",
    "fscore-svm",
    "gini-svm",
    "svm",
    "svm-rfe",
    "rfe-rf",
    "rf",
    "knn",
    "fnn",
    "ga-ann",
    "linear",
]


class LearningSettings(Settings):
    """How a model is fitted and validated."""

    model: ModelName = "svm"
    """The model. A continuous target takes rfe-rf, rf, svm, knn or linear."""
    compare: tuple[ModelName, ...] = ()
    """More models to run on the same folds, for one comparison table."""
    cv: Literal["loo", "kfold", "site"] = "loo"
    """Leave one person out, stratified k-fold, or leave one site out."""
    folds: int = Field(default=10, ge=2)
    """The k of k-fold."""
    repeats: int = Field(default=1, ge=1, le=1000)
    """How many times k-fold is repeated on a new shuffle."""
    join_visits: bool = True
    """Whether IDs that look like one person's visits, such as P01_BL and P01_FU, share a fold."""
    permutations: int = Field(default=0, ge=0, le=100_000)
    """How many times the whole procedure is rerun on permuted targets."""
    statistic: Literal["balanced_accuracy", "accuracy", "auc"] = "balanced_accuracy"
    """What a classifier's permutation test compares. Regression compares squared error."""
    seed: NonNegativeInt = 0
    """Fixes the folds, the permutations and the models' random choices."""
    covariates: tuple[str, ...] = ()
    """Columns to regress out of the features, and to enter the screening GLM."""
    optional_covariates: tuple[str, ...] = ()
    """More covariates, each used only where its column exists."""
    regress_covariates: bool = True
    """If false, the covariates only enter the screening GLM."""
    baseline_columns: tuple[str, ...] = ()
    """Report the gain over a model of these columns alone."""
    ignore_columns: tuple[str, ...] = ()
    """Columns of a table that are not features. `*` stands for any text, as in `panss*`."""
    keep_columns: tuple[str, ...] = ()
    """Columns that stay features although they look like a confound or a copy of the target."""
    scaling: Literal["standard", "minmax", "none"] = "standard"
    """How each feature is scaled."""
    harmonisation: Literal["none", "combat"] = "none"
    """Whether site effects are removed."""
    screening: Literal["auto", "none", "p", "fdr", "best", "clusters"] = "auto"
    """A GLM filter before the model. `auto` acts only on input too wide for the model."""
    screening_threshold: float = Field(default=0.001, gt=0, le=1)
    """The p (a voxel's, for `clusters`) or the false discovery rate that a feature must pass."""
    screening_keep: PositiveInt | None = None
    """The most features that screening keeps; by default, a number that suits the model."""
    screening_fallback: PositiveInt = 20
    """How many of the best features or clusters stand in when none passes."""
    cluster_mm3: float = Field(default=584.0, ge=0)
    """The smallest cluster that `clusters` keeps."""
    C: PositiveFloat | Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] = 1.0
    """An SVM's cost, or a list to choose from inside each training fold."""
    class_weight: Literal["balanced", "none"] | PositiveFloat = "balanced"
    """A number is the weight of the positive class."""
    model_options: dict[str, Any] = Field(default_factory=dict)
    """Arguments of the estimator, such as `step` or `stop_on_tie`."""
    as_published: bool = False
    """Also select on everyone before cross-validating, as the papers do, and label the result."""
    published_shuffles: PositiveInt = 10
    """How many times that procedure is rerun on shuffled targets."""

    _lists = field_validator(
        "compare",
        "covariates",
        "optional_covariates",
        "baseline_columns",
        "ignore_columns",
        "keep_columns",
        mode="before",
    )(one_name_is_a_list)

    @property
    def models(self) -> tuple[ModelName, ...]:
        return tuple(dict.fromkeys((self.model, *self.compare)))
