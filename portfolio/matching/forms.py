"""Legal forms, and the ways in which each is written."""

from cleanco.termdata import terms_by_type

CO = "co"
"""It often stands before another form, which is then left out: "Co." for "Co., Ltd."."""

_SPELLINGS = {
    "ab": ["aktiebolag", "aktiebolaget", "ab publ"],
    "ag": ["aktiengesellschaft"],
    "ao": ["акционерное общество"],
    "as": ["aksjeselskap", "aktieselskab", "anonim şirketi", "akciová společnost"],
    "bhd": ["berhad"],
    "bv": ["besloten vennootschap"],
    CO: ["cie"],
    "gmbh": ["gesellschaft mit beschränkter haftung", "ges mbh", "mbh"],
    "inc": ["incorporated"],
    "jsc": ["joint stock company"],
    "kg": ["kommanditgesellschaft"],
    "kk": ["kabushiki kaisha"],
    "llc": ["limited liability company"],
    "llp": ["limited liability partnership"],
    "lp": ["limited partnership"],
    "ltda": ["limitada"],
    "nv": ["naamloze vennootschap"],
    "oao": ["ojsc", "open joint stock company", "открытое акционерное общество"],
    "ooo": ["общество с ограниченной ответственностью"],
    "pao": ["pjsc", "public joint stock company", "публичное акционерное общество"],
    "plc": ["public limited company"],
    "pty": ["proprietary"],
    "pvt": ["private"],
    "sa": ["société anonyme", "sociedad anónima", "sociedade anônima", "spółka akcyjna"],
    "sarl": ["société à responsabilité limitée"],
    "sas": ["société par actions simplifiée"],
    "sl": ["sociedad limitada"],
    "spa": ["società per azioni"],
    "spzoo": ["spółka z ograniczoną odpowiedzialnością", "spółka z o.o."],
    "srl": ["società a responsabilità limitata"],
    "sro": ["spol. s r.o."],
    "zao": ["cjsc", "closed joint stock company", "закрытое акционерное общество"],
}
_ABBREVIATED = "corp ltd se ug eg ek ohg oy pte sdn ulc tbk pt sia sadecv sabdecv"
_OTHERWISE_WORDS = {"ans", "dat", "fie", "gie", "sal", "secs", "ses", "teo", "tmi", "vat"}

LEADING = frozenset(
    {"ab", "ao", "jsc", "kk", "llc", "oao", "ooo", "oy", "pao", "pt", "sia", "tov", "uab", "zao"}
)
"""These may also come before the name."""

UNSPACED = {
    "股份有限公司": "jsc",
    "有限责任公司": "co ltd",
    "有限責任公司": "co ltd",
    "有限公司": "co ltd",
    "株式会社": "kk",
    "(株)": "kk",
    "주식회사": "jsc",
    "(주)": "jsc",
}
"""In scripts that set no space between the name and its form. The longest comes first."""


def spellings() -> dict[str, str]:
    """The form that each spelling stands for. A later one overrules an earlier."""
    rare = {term: term.replace(".", "") for terms in terms_by_type.values() for term in terms}
    found = {
        term: form
        for term, form in rare.items()
        if form.isalpha() and len(form) in (3, 4, 5) and form not in _OTHERWISE_WORDS
    }
    found |= {form: form for form in (*_ABBREVIATED.split(), *_SPELLINGS)}
    return found | {written: form for form, ways in _SPELLINGS.items() for written in ways}
