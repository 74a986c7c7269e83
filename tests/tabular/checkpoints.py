"""A checkpoint in memory."""

from knockon.tabular.contract import Checkpoint


class Remembered(Checkpoint):
    """Starts from `state`, is due after every epoch, and lists what it is given."""

    def __init__(self, state=None):
        self.state, self.saved = state, []

    def load(self):
        return self.state

    def due(self):
        return True

    def save(self, state):
        self.saved.append(state)
