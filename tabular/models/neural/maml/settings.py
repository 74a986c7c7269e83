"""What can be chosen about MAML."""

from typing import Literal

from pydantic import Field

from knockon.tabular.contract import Settings


class MamlSettings(Settings):
    pretrained: bool = Field(
        True,
        description="With few defaults, start from the shipped weights.",
    )
    tasks: Literal["patterns", "time", "both"] = Field(
        "both", description="A task is a cluster of similar failures, or a window of time."
    )
    segment: str | None = Field(
        None, description="A category column. Each of its values is a task, in place of `tasks`."
    )
    groups: int = Field(8, ge=1, le=256, description="How many clusters or windows.")
    invented: float = Field(0, ge=0, le=1, description="The share of tasks with a made-up pattern.")
    shots: int = Field(10, ge=1, le=256, description="A task's failures in its support set.")
    batch: int = Field(16, ge=1, le=1024, description="Tasks in one update.")
    hidden: int = Field(48, ge=2, le=1024)
    failure_weight: float = Field(
        0.3, gt=0, lt=1, description="The failures' share of the loss. 0.5 balances the classes."
    )
    inner_steps: int = Field(2, ge=0, le=50, description="With 0, it is an ordinary network.")
    inner_rate: float = Field(0.1, gt=0, le=10)
    learning_rate: float = Field(0.003, gt=0, le=1)
    l2: float = Field(0.02, ge=0)
    epochs: int = Field(60, ge=1, description="The most epochs, of 20 updates each.")
    patience: int = Field(10, ge=1, description="Epochs without a better validation loss.")
    adapt_steps: int = Field(30, ge=1, le=1000, description="Gradient steps on confirmed cases.")
    adapt_rate: float = Field(0.1, gt=0, le=10)


PRESETS = {"paper": {"failure_weight": 0.5, "inner_steps": 1}}
