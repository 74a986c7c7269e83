"""What can be chosen about MAML."""

from typing import Any, Literal

from pydantic import Field

from knockon.tabular.contract import Settings

FINE_TUNING_STEPS = 15
"""For an ordinary network, which was trained for no number of steps."""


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
    relabelled: float = Field(
        0.6, ge=0, le=1, description="The share of the other tasks that call some sound rows bad."
    )
    crossing: float = Field(
        0.5, ge=0, le=1, description="The share of values that copies of a few cases exchange."
    )
    shots: int = Field(10, ge=1, le=256, description="A task's failures in its support set.")
    batch: int = Field(8, ge=1, le=1024, description="Tasks in one update.")
    hidden: int = Field(48, ge=2, le=1024)
    failure_weight: float = Field(
        0.3, gt=0, lt=1, description="The failures' share of the loss. 0.5 balances the classes."
    )
    inner_steps: int = Field(5, ge=0, le=50, description="With 0, it is an ordinary network.")
    inner_rate: float = Field(0.2, gt=0, le=10)
    learning_rate: float = Field(0.003, gt=0, le=1)
    l2: float = Field(0.01, ge=0)
    epochs: int = Field(25, ge=1, description="The most epochs, of 20 updates each.")
    patience: int = Field(6, ge=1, description="Epochs without a better validation loss.")
    adapt_steps: int | None = Field(
        None, ge=1, le=1000, description="Steps on confirmed cases, in place of `inner_steps`."
    )
    adapt_rate: float | None = Field(None, gt=0, le=10, description="In place of `inner_rate`.")

    @property
    def adapting(self) -> tuple[int, float]:
        """The steps and the rate on confirmed cases: those that it was trained for, unless set."""
        steps = self.adapt_steps or self.inner_steps or FINE_TUNING_STEPS
        return steps, self.adapt_rate or self.inner_rate


PRESETS: dict[str, dict[str, Any]] = {
    "paper": {"failure_weight": 0.5, "inner_steps": 1, "relabelled": 0, "crossing": 0},
    "one-labelling": {"relabelled": 0},
    "no-crossing": {"crossing": 0},
    "ordinary": {
        "inner_steps": 0,
        "tasks": "patterns",
        "groups": 1,
        "relabelled": 0,
        "crossing": 0,
    },
}
