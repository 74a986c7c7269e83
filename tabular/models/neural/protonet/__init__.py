"""The few-shot metric model: a firm is as risky as it is near to the failures it was shown."""
