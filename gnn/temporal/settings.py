"""The settings of the models that follow a firm through time."""

from pydantic import Field

from knockon.tabular.contract import Settings


class SequenceSettings(Settings):
    window: int = Field(4, ge=1, le=40, description="How many statements are read, newest last.")
    width: int = Field(48, ge=1, le=1024)
    members: int = Field(5, ge=1, le=32, description="Networks whose log-odds are averaged.")
    dropout: float = Field(0.2, ge=0, lt=1)
    masking: float = Field(0.3, ge=0, lt=1, description="The share of inputs hidden in a view.")
    foresight: float = Field(3, ge=0, le=10, description="Years ahead for the second output.")
    learning_rate: float = Field(0.005, gt=0, le=1)
    weight_decay: float = Field(1.0, ge=0, le=10)
    epochs: int = Field(40, ge=1)
    patience: int = Field(8, ge=1)
    batch_size: int = Field(256, ge=1)
    examples_per_class: int = Field(4096, ge=1, description="The most that an epoch draws.")


class TgcnSettings(SequenceSettings):
    decomposition: bool = Field(True, description="Read the multiscale indicators too.")
    peers: bool = Field(True, description="Hear from similar firms.")
    relations: bool = Field(True, description="Hear from real counterparties.")
    message_width: int = Field(
        32, ge=0, le=1024, description="Of the hidden state that a firm sends. 0: its features."
    )
    correction: bool = Field(True, description="Choose and weigh peers under their uncertainty.")
    failures: bool = Field(True, description="Hear which peers have lately failed.")
    edge_dropout: float = Field(0.2, ge=0, lt=1, description="The share of edges cut in a view.")
    contrast: float = Field(0.03, ge=0, le=10, description="The weight of the contrastive loss.")
    temperature: float = Field(0.5, gt=0, le=10)
