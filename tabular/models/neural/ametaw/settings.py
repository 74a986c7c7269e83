"""The settings of `ametaw`."""

from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from knockon.tabular.contract import Settings

FOLD_RATE, TRUSTED_RATE = 0.05, 0.15


class AMetaWSettings(Settings):
    weighting: Literal["learned", "class", "none"] = Field(
        "learned", description="Or fixed weights: equal for the two classes, or for all rows."
    )
    learner: Literal["mlp", "gbdt", "both"] = Field(
        "both", description="What the weights train. With both, the log-odds are averaged."
    )
    features: Literal["all", "indicators"] = "all"
    meta_loss: Literal["adaptive", "absolute", "log"] = Field(
        "adaptive", description="On folds. A meta set of trusted rows always takes the log loss."
    )
    balanced_start: bool = Field(True, description="False starts from equal weights for all rows.")
    folds: int = Field(5, ge=2, le=20, description="A network's meta set is one fold of the firms.")
    members: int = Field(5, ge=1, le=20, description="Networks. They take the folds in turn.")
    width: int = Field(64, ge=2, le=2048)
    layers: int = Field(2, ge=1, le=8, description="Hidden layers.")
    dropout: float = Field(0.05, ge=0, lt=1)
    batch: int = Field(256, ge=8, le=65_536)
    meta_batch: int = Field(128, ge=2, le=65_536, multiple_of=2)
    epochs: int = Field(40, ge=1)
    steps: int = Field(40, ge=1, description="The most steps in an epoch.")
    patience: int = Field(10, ge=1, description="Epochs without a better validation AUC.")
    learning_rate: float = Field(0.01, gt=0, le=1)
    weight_decay: float = Field(0.5, ge=0)
    look_ahead: float = Field(0.05, gt=0, le=10, description="The rate of the trial step.")
    weight_rate: float | None = Field(
        None, gt=0, le=10, description="How fast the weights move: 0.15 if trusted, or else 0.05."
    )
    ceiling: float | None = Field(2, ge=1, description="In multiples of a row's first weight.")
    trusted: bool = Field(
        True, validate_default=True, description="False ignores which labels are marked as trusted."
    )

    @field_validator("trusted")
    @classmethod
    def _only_for_learned_weights(cls, trusted: bool, others: ValidationInfo) -> bool:
        return trusted and others.data.get("weighting") == "learned"


PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "learner": "mlp",
        "members": 1,
        "balanced_start": False,
        "ceiling": None,
        "meta_loss": "log",
        "weight_rate": TRUSTED_RATE,
    },
    "mlp": {"learner": "mlp"},
    "gbdt": {"learner": "gbdt"},
    "class-weights": {"weighting": "class"},
    "unweighted": {"weighting": "none"},
}
