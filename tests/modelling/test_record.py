"""The typed record reads what every release stored, and gives back the same JSON."""

import json
from pathlib import Path
from zipfile import ZipFile

import pytest

from knockon.modelling.record import ModelRecord

FORMATS = Path(__file__).parents[1] / "integration" / "formats"


def stored_records(backup):
    with ZipFile(FORMATS / backup) as archive:
        batches = [json.loads(archive.read(name)) for name in archive.namelist() if "nodes" in name]
    nodes = (node for batch in batches for node in batch)
    return [json.loads(values["record"]) for _, labels, values in nodes if labels == ["Model"]]


@pytest.mark.parametrize(
    ("backup", "targets"), [("1.zip", ["firms"] * 3 + ["transactions"]), ("2.zip", ["firms"])]
)
def test_stored_records_are_read_whole(backup, targets):
    stored = stored_records(backup)
    records = [ModelRecord(**each) for each in stored]
    assert [record.target for record in records] == targets
    for record, original in zip(records, stored, strict=True):
        assert json.dumps(record.as_json(), sort_keys=True) == json.dumps(original, sort_keys=True)
        assert record.policy.scale == original["scale"]
