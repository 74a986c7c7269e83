"""The settings of `protonet`."""

from typing import Any

from pydantic import Field

from knockon.tabular.contract import Settings


class ProtoNetSettings(Settings):
    pretrained: bool = Field(
        True,
        description="With few defaults, start from the shipped weights.",
    )
    groups: bool = Field(True, description="False leaves out eq. 2's feature groups.")
    pools: bool = Field(
        True, description="Draw episodes within periods, size bands and industries too."
    )
    segment: str | None = Field(
        None, description="A category column. Its values are the pools, in place of those."
    )
    spectral: bool = Field(True, description="False leaves out ASD-MSE.")
    alignment: bool = Field(True, description="False leaves out HMMA-TF.")
    members: int = Field(4, ge=1, le=32, description="Networks whose distances are averaged.")
    width: int = Field(32, ge=4, le=512, multiple_of=4)
    layers: int = Field(2, ge=1, le=8, description="Also the number of scales and of levels.")
    explained: float = Field(0.8, gt=0, lt=1, description="Variance in the dominant spectrum.")
    shots: int = Field(20, ge=1, le=1000, description="Support cases of a class in an episode.")
    queries: int = Field(25, ge=1, le=1000, description="Query cases of a class in an episode.")
    tasks: int = Field(4, ge=1, le=64, description="Episodes in one step, which are coupled.")
    epochs: int = Field(30, ge=1)
    steps: int = Field(20, ge=1, description="The most steps in an epoch.")
    patience: int = Field(8, ge=1, description="Epochs without a better validation AUC.")
    learning_rate: float = Field(3e-3, gt=0, le=1)
    weight_decay: float = Field(0.1, ge=0)
    dropout: float = Field(0.1, ge=0, lt=1, description="The share of inputs hidden in training.")
    compactness: float = Field(0.1, ge=0, description="The weight of the embedding loss.")
    consistency: float = Field(0.1, ge=0, description="The weight of the alignment loss.")
    support: int = Field(500, ge=1, le=10_000, description="The most cases of a class to keep.")
    memory: float = Field(20, gt=0, description="As how many new cases the old support counts.")


PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "members": 1,
        "pools": False,
        "epochs": 10,
        "patience": 10,
        "learning_rate": 1e-4,
        "weight_decay": 1e-4,
        "dropout": 0,
        "support": 20,
    },
    "no-groups": {"groups": False},
    "one-pool": {"pools": False},
    "no-asd-mse": {"spectral": False},
    "no-hmma-tf": {"alignment": False},
    "baseline": {"spectral": False, "alignment": False},
}
