"""Units of money as people write them: "EUR k", "TEUR", "$'000", "in millions of euros", "万元"."""

import re
import unicodedata
from collections.abc import Container, Iterator
from functools import reduce
from itertools import groupby

from knockon.portfolio.files.names import split_unit, squash
from knockon.portfolio.money import Unit

CODES = (
    "USD|EUR|GBP|CHF|JPY|CNY|RMB|HKD|CAD|AUD|NZD|SGD|TWD|KRW|INR|IDR|MYR|THB|PHP|VND|PKR|BDT|LKR|"
    "PLN|CZK|HUF|RON|BGN|RSD|SEK|NOK|DKK|ISK|RUB|UAH|KZT|TRY|ILS|AED|SAR|QAR|KWD|EGP|ZAR|NGN|KES|"
    "BRL|MXN|ARS|CLP|COP"
)
"""The currencies that are known by their ISO 4217 code. A currency column may hold any."""

_CURRENCIES = {
    **{code.casefold(): code for code in CODES.split("|")},
    **dict.fromkeys(("€", "euro", "euros"), "EUR"),
    **dict.fromkeys(("$", "dollar", "dollars"), "$"),
    **dict.fromkeys(("us$", "us dollar", "us dollars", "u.s. dollars", "美元"), "USD"),
    **dict.fromkeys(("£", "sterling"), "GBP"),
    **dict.fromkeys(("元", "人民币", "rmb", "yuan"), "CNY"),
    **dict.fromkeys(("₹", "rs", "rupees"), "INR"),
    "hk$": "HKD",
    "r$": "BRL",
    "a$": "AUD",
    "c$": "CAD",
    "zł": "PLN",
    "kč": "CZK",
    "¥": "¥",
    "yen": "JPY",
    "₩": "KRW",
    "₽": "RUB",
    "₺": "TRY",
}
_SCALES = {
    **dict.fromkeys(("unit", "units", "ones", "whole", "actual", "actuals"), 1.0),
    **dict.fromkeys(("k", "thousand", "thousands", "th", "ths", "thous", "000", "000s"), 1e3),
    **dict.fromkeys(("1000", "1000s", "tsd", "tausend", "milliers", "tys", "tis", "千"), 1e3),
    **dict.fromkeys(("m", "mm", "mn", "mln", "mio", "mil", "million", "millions"), 1e6),
    **dict.fromkeys(("mill", "millionen", "millones", "000000", "1000000", "百万"), 1e6),
    **dict.fromkeys(("b", "bn", "bln", "billion", "billions", "mrd", "1000000000"), 1e9),
    **dict.fromkeys(("cent", "cents"), 0.01),
    **dict.fromkeys(("万", "ten thousands"), 1e4),
    **dict.fromkeys(("lakh", "lakhs", "lacs"), 1e5),
    **dict.fromkeys(("cr", "crore", "crores"), 1e7),
    **dict.fromkeys(("亿", "hundred millions"), 1e8),
}
_WORDS = {
    **{word: Unit(currency=currency) for word, currency in _CURRENCIES.items()},
    **{word: Unit(scale=scale) for word, scale in _SCALES.items()},
    **{
        spelling: Unit(_CURRENCIES[code], _SCALES[scale])
        for code in (*CODES.casefold().split("|"), "euro")
        for scale in ("k", "m", "mn", "bn")
        for spelling in (scale + code, code + scale)
    },
    **{f"t{code.casefold()}": Unit(code, 1e3) for code in ("EUR", "CHF", "USD", "SEK", "DKK")},
    "t€": Unit("EUR", 1e3),
}
_LEADS = ("in", "en", "w", "v", "unit", "units", "currency", "单位", "币种", "einheit", "währung")
_LINKS = ("of", "de", "d", "x", "×")
_PHRASES = [word for word in (*_WORDS, *_LEADS) if not re.fullmatch(r"[a-z0-9]+", word)]
_TOKEN = re.compile(
    "|".join(map(re.escape, sorted(_PHRASES, key=len, reverse=True)))
    + r"|000s|1000s|\d+|[a-zà-ž]+|[^\s.,:'’`_()\[\]-]"
)
_GROUPING = re.compile(r"(?<=\d)[,.' ](?=000)")
_CLAUSE = re.compile(r"[;|()\[\]]|, | [-–—] ")
_GAP = re.compile(r"[\s_,/(\[-]+")
_YEAR = re.compile(r"(19|20)\d\d")
_UNCLEAR = {"b", "m", "mm", "th", "cr", "mil", "mill", "tis", "cent", "whole", "actual", "actuals"}
"""Without a currency or brackets, these may mean anything: "Plan B", `revenue_m`."""
_NAMES_TOO = {"try", "cop", "ron", "sar", "php", "rs", "sterling", "yuan", "yen"}
_SEQUELS = ("except", "unless", "as", "at", "for", "and", "per")
"""What may follow "in EUR" in a title. "In Euro area" names no unit."""


def unit_of(text: str) -> Unit:
    """The unit that the text is, if it is nothing else."""
    tokens = _tokens(text)
    while len(tokens) > 1 and tokens[0] in _LEADS:
        del tokens[0]
    return _joined(tokens) if all(map(_is_part, tokens)) else Unit()


def units_in(caption: str) -> list[Unit]:
    """The units that a title or a note gives for a table. "Loans over EUR 1m" gives none."""
    return [unit for clause in _CLAUSE.split(caption) for unit in _in_clause(_tokens(clause))]


def split_header(header: str, names: Container[str]) -> tuple[str, Unit]:
    """The squashed name and the unit of a header that is one of `names` and then a unit."""
    for gap in _GAP.finditer(header):
        if (name := squash(header[: gap.start()])) in names and (unit := _after(header, gap)):
            return name, unit
    return "", Unit()


def header_unit(header: str) -> Unit:
    """The unit in the header of a column that is known to be money."""
    if bracket := split_unit(header)[1]:
        among_others = _joined(_tokens(bracket))
        if unit := unit_of(bracket) or (among_others.currency and among_others):
            return unit
    return next(filter(None, (_after(header, gap) for gap in _GAP.finditer(header))), Unit())


def _after(header: str, gap: re.Match[str]) -> Unit:
    """The unit with which a header ends after this gap. "Sales (units)" counts goods."""
    unit = unit_of(end := header[gap.end() :])
    unclear = end.casefold() in _UNCLEAR
    return unit if unit.currency or (unit.is_scaled and not unclear) else Unit()


def currency_of(sign: str) -> str:
    """A currency's code, or the sign or name itself if it has none."""
    return unit_of(sign).currency or sign.upper()


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_GROUPING.sub("", unicodedata.normalize("NFKC", text).casefold()))


def _is_part(token: str) -> bool:
    return token in _WORDS or token in _LINKS or token == "in"


def _joined(tokens: list[str]) -> Unit:
    parts = [_WORDS[token] for token in tokens if token in _WORDS]
    unit = reduce(Unit.completed_by, parts, Unit())
    return unit if all(map(unit.agrees_with, parts)) else Unit()


def _in_clause(tokens: list[str]) -> Iterator[Unit]:
    """A run of a unit's words counts after "in", or with both its parts, or all alone."""
    tokens = ["in" if token in _LEADS else token for token in tokens]
    start = 0
    for is_part, group in groupby(tokens, _is_part):
        run = list(group)
        before, after = tokens[max(0, start - 1) : start], tokens[start + len(run) :][:1]
        start += len(run)
        if not is_part or not (unit := _joined(run)):
            continue
        words = [token for token in run if token in _WORDS]
        led = "in" in run[: run.index(words[0])]
        figures = [*before, *after, *(word for word in words if word.startswith("1"))]
        if not led and any(each.isdigit() and not _YEAR.fullmatch(each) for each in figures):
            continue
        ends = not after or after[0] in _SEQUELS or _YEAR.fullmatch(after[0])
        spelled_out = unit.is_scaled and words[0].isalpha() and len(words[0]) > 4
        alone = not before and not after and not _NAMES_TOO.issuperset(words)
        clear = (alone or (led and (ends or spelled_out))) and not _UNCLEAR.issuperset(words)
        if clear or (unit.currency and unit.scale):
            yield unit
