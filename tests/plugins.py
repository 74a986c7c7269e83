"""Distributions that add models, laid out as an installer leaves them."""

FOREST = """
import lightgbm
from pydantic import Field

from knockon.models import Model, ModelSpec, Settings

SPEC = ModelSpec("acme_forest:Forest", "a random forest", transactions=True)


class ForestSettings(Settings):
    trees: int = Field(200, ge=1)


class Forest(Model):
    settings_type = ForestSettings

    def fit(self, panel, train, valid, monitor=None, checkpoint=None):
        rows = lightgbm.Dataset(panel.values[train.states], train.labels)
        how = {"objective": "binary", "boosting": "rf", "feature_fraction": 0.3, "verbose": -1}
        self.trees = lightgbm.train(how | {"seed": self.seed}, rows, self.settings.trees)

    def predict(self, panel):
        return self.trees.predict(panel.values[panel.rows], raw_score=True)

    def save(self):
        return {"forest.txt": self.trees.model_to_string().encode()}

    @classmethod
    def load(cls, files, device="cpu"):
        model = cls()
        model.trees = lightgbm.Booster(model_str=files["forest.txt"].decode())
        return model
"""


def install(folder, package, source, *entry_points):
    """A module and a distribution, both named `package`."""
    (folder / f"{package}.py").write_text(source)
    info = folder / f"{package}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("\n".join(["[knockon.models]", *entry_points]))
