import os
import re
from pathlib import Path
from unittest.mock import patch

import pytest

import knockon as library

PAGE = Path(__file__).parents[2] / "docs/python.md"


@pytest.fixture(autouse=True)
def _services(knockon):
    with patch.dict(os.environ, knockon.environment, clear=True):
        yield


def test_the_worked_example(knockon):
    example, *_ = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    made = {}
    exec(example, made)
    riskiest, why = made["riskiest"], made["why"]
    assert made["firms"].set_index("id").at[riskiest["id"], "total_liabilities"] > 80
    assert why["what_if"]["pd"] < why["pd"] == pytest.approx(riskiest["pd"])
    assert made["losses"]["bank"] == pytest.approx(10 * (1 - 0.4))
    assert made["grades"]["firms"].sum() == 600
    assert knockon.json("models", "-p", "example")[0]["id"] == made["trained"].model_id


def test_every_public_name_exists():
    assert all(getattr(library, name) for name in library.__all__)


def test_a_mistaken_option_is_named():
    with pytest.raises(library.InputError, match=r"no option 'sead'.*seed"):
        library.train("example", sead=1)
    with pytest.raises(library.InputError, match="horizon=0"):
        library.train("example", horizon=0)
