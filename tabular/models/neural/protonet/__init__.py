"""The few-shot metric model: a firm is as risky as it is near to the failures it was shown."""

from knockon.tabular.models.neural.protonet.model import ProtoNet

__all__ = ["ProtoNet"]
