"""Small made-up downloads in the forms of the SEC and GLEIF."""

import csv
import json
from collections import defaultdict

from stdnum.iso7064 import mod_97_10


def filing(filed, form, end, start, currency="USD", **tags):
    """The facts that one filing gives for one period. Tags that are listed here are flows."""
    flows = ("Revenue", "Sales", "Cost", "Gross", "Net", "Profit", "Operating", "Interest", "CashF")
    return [
        (
            tag,
            currency,
            {"end": end, "val": value, "accn": filed, "form": form, "filed": filed}
            | ({"start": start} if tag.startswith(flows) else {}),
        )
        for tag, value in tags.items()
    ]


def annual(year, assets=1000, currency="USD", **tags):
    figures = {
        "Assets": assets,
        "Liabilities": 0.6 * assets,
        "AssetsCurrent": 0.4 * assets,
        "LiabilitiesCurrent": 0.3 * assets,
        "RetainedEarningsAccumulatedDeficit": 0.1 * assets,
        "Revenues": 0.9 * assets,
        "OperatingIncomeLoss": 0.08 * assets,
        "NetIncomeLoss": 0.05 * assets,
    }
    days = f"{year + 1}-02-20", "10-K", f"{year}-12-31", f"{year}-01-01"
    return filing(*days, currency, **figures | tags)


def companyfacts(cik, name, facts, taxonomy="us-gaap"):
    concepts = defaultdict(lambda: {"units": defaultdict(list)})
    for tag, currency, row in facts:
        concepts[tag]["units"][currency].append(row)
    return {"cik": cik, "entityName": name, "facts": {taxonomy: concepts}}


def write_filer(folder, cik, name, facts, taxonomy="us-gaap"):
    path = folder / f"CIK{cik:010}.json"
    path.write_text(json.dumps(companyfacts(cik, name, facts, taxonomy)))
    return path


def lei(word):
    stem = f"5299{word.upper():0>14}"
    return stem + mod_97_10.calc_check_digits(stem)


def record(word, name, country="DE", registration="ISSUED", **others):
    return {
        "LEI": lei(word),
        "Entity.LegalName": name,
        "Entity.LegalAddress.FirstAddressLine": 'Hof "Eins",\nHinterhaus',
        "Entity.LegalAddress.Country": country,
        "Entity.EntityCategory": others.get("category", "GENERAL"),
        "Entity.SuccessorEntity.1.SuccessorLEI": others.get("successor"),
        "Entity.OtherEntityNames.OtherEntityName.1": others.get("formerly"),
        "Registration.RegistrationStatus": registration,
    }


def consolidated(child, parent, start="2015-03-01", end=None, **others):
    """The relationship's own period is in the second slot, after an accounting year."""
    return {
        "Relationship.StartNode.NodeID": lei(child),
        "Relationship.EndNode.NodeID": lei(parent),
        "Relationship.RelationshipType": others.get("type", "IS_DIRECTLY_CONSOLIDATED_BY"),
        "Relationship.RelationshipStatus": others.get("status", "ACTIVE"),
        "Relationship.Period.1.startDate": "2021-01-01T00:00:00Z",
        "Relationship.Period.1.endDate": "2021-12-31T00:00:00Z",
        "Relationship.Period.1.periodType": "ACCOUNTING_PERIOD",
        "Relationship.Period.2.startDate": start and f"{start}T00:00:00+02:00",
        "Relationship.Period.2.endDate": end and f"{end}T00:00:00Z",
        "Relationship.Period.2.periodType": "RELATIONSHIP_PERIOD",
        "Relationship.Quantifiers.1.QuantifierAmount": "1.00",
        "Relationship.Quantifiers.1.QuantifierUnits": "PERCENTAGE",
        "Registration.LastUpdateDate": others.get("updated", "2023-05-01") + "T10:00:00Z",
        "Registration.RegistrationStatus": others.get("registration", "PUBLISHED"),
    }


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0], quoting=csv.QUOTE_ALL)
        writer.writeheader()
        writer.writerows(rows)
    return path
