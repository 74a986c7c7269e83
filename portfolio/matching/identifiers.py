"""A firm's official numbers and its country, each in one spelling."""

import re
from collections.abc import Callable
from functools import lru_cache

import pandas as pd
from anyascii import anyascii
from stdnum import lei

from knockon.portfolio.matching.spelling import LONGEST_NAME, without_codes

IDENTIFIERS = {
    "lei": "LEI",
    "cik": "CIK",
    "registration_number": "registration number",
    "tax_number": "tax number",
}
WORLDWIDE = ("lei", "cik")
"""The others repeat across countries and courts, or are shared within a group."""
DETAILS = (*IDENTIFIERS, "country")

_HEADERS = {
    "lei": "lei leicode leinumber legalentityidentifier gleiflei",
    "cik": "cik seccik ciknumber",
    "registration_number": "registrationnumber registrationno regno companynumber companyno "
    "companyregistrationnumber crn siren kvk kvknumber",
    "tax_number": "taxnumber taxno taxid tin ein vatnumber vatno vatid ustid ustidnr",
    "country": "country countrycode jurisdiction",
}
_COUNTRIES = """
AE are unitedarabemirates uae, AR arg argentina, AT aut austria osterreich, AU aus australia,
BE bel belgium, BG bgr bulgaria, BM bmu bermuda, BR bra brazil brasil, CA can canada,
CH che switzerland schweiz suisse, CL chl chile, CN chn china prc, CO col colombia, CY cyp cyprus,
CZ cze czechia czechrepublic, DE deu germany deutschland, DK dnk denmark, EE est estonia,
EG egy egypt, ES esp spain espana, FI fin finland, FR fra france,
GB gbr uk unitedkingdom greatbritain england scotland wales, GR grc el greece, HK hkg hongkong,
HR hrv croatia, HU hun hungary, ID idn indonesia, IE irl ireland, IL isr israel, IN ind india,
IS isl iceland, IT ita italy italia, JP jpn japan, KR kor korea southkorea, KY cym caymanislands,
LT ltu lithuania, LU lux luxembourg, LV lva latvia, MT mlt malta, MX mex mexico, MY mys malaysia,
NG nga nigeria, NL nld netherlands thenetherlands nederland, NO nor norway, NZ nzl newzealand,
PH phl philippines, PL pol poland polska, PT prt portugal, RO rou romania,
RU rus russia russianfederation, SA sau saudiarabia, SE swe sweden, SG sgp singapore,
SI svn slovenia, SK svk slovakia, TH tha thailand, TR tur turkey turkiye, TW twn taiwan,
UA ukr ukraine, US usa unitedstates unitedstatesofamerica, VN vnm vietnam, ZA zaf southafrica
"""
_CODES = {
    name.upper(): country.split()[0]
    for country in _COUNTRIES.split(",")
    for name in country.split()
}
_NO_COUNTRY = {"NONE", "NULL", "UNKNOWN", "OTHER", "NA"}


def detail_named(header: object) -> str | None:
    """The identifier, or "country", that a column of this header holds."""
    squashed = _compact(str(header)).lower()
    return next((name for name, known in _HEADERS.items() if squashed in known.split()), None)


def firms_of(entities: pd.DataFrame) -> pd.DataFrame:
    """Entities as `match` takes them. One without a name goes by its id, unless that is a code."""
    firms = entities.reindex(columns=["id", "name"]).astype("str")
    firms["name"] = firms["name"].fillna(without_codes(firms["id"][firms["name"].isna()].dropna()))
    for column in entities.columns:
        if (detail := detail_named(column)) and detail not in firms:
            firms[detail] = entities[column]
    return firms


def people_among(entities: pd.DataFrame) -> pd.Series:
    """The ids of those that are a person, and no firm as well."""
    rows = entities.reindex(columns=["id", "type"])
    return rows["id"][rows["type"] == "person"]


def details_of(firms: pd.DataFrame) -> pd.DataFrame:
    """The identifiers and country that `firms` has. A blank, a filler or a wrong LEI is ""."""
    given = [name for name in DETAILS if name in firms]
    details = {name: [_READERS[name](_text(v)) for v in firms[name].tolist()] for name in given}
    return pd.DataFrame(details, index=firms.index, dtype="str")


def _text(value: object) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else ""
    return str(value)[:LONGEST_NAME] if isinstance(value, str | int) else ""


def _compact(text: str) -> str:
    return re.sub(r"[^A-Z0-9]", "", anyascii(text).upper())


def _lei(text: str) -> str:
    code = _compact(text)
    return code if len(code) == 20 and lei.is_valid(code) else ""


def _cik(text: str) -> str:
    number = _compact(text.removesuffix(".0")).removeprefix("CIK").lstrip("0")
    return number if number.isdigit() and len(number) <= 10 else ""


def _number(text: str) -> str:
    """Spreadsheets drop leading zeros. "99999" and "n/a" stand in for no number."""
    number = _compact(text).lstrip("0")
    return number if len(set(filter(str.isdigit, number))) > 1 and len(number) > 2 else ""


def _tax_number(text: str) -> str:
    """A VAT number is written with and without its country."""
    compact = _compact(text)
    return _number(compact[2:] if compact[:2] in _CODES else compact)


@lru_cache(maxsize=1024)
def _country(text: str) -> str:
    country = _compact(text[:2] if re.fullmatch(r"[A-Z]{2}-\w{1,3}", text) else text)
    return "" if country in _NO_COUNTRY else _CODES.get(country, country)


_READERS: dict[str, Callable[[str], str]] = {
    "lei": _lei,
    "cik": _cik,
    "registration_number": _number,
    "tax_number": _tax_number,
    "country": _country,
}
