"""Everyday headers, squashed, for the columns that Knockon knows by another name.

A word is listed only if it has one meaning. The `DOUBTFUL` ones are suggested and never taken.
"""

from knockon.portfolio.files.names import squash


def words(listed: str) -> frozenset[str]:
    return frozenset(map(squash, listed.split(",")))


def _joined(stems: frozenset[str], endings: frozenset[str]) -> frozenset[str]:
    return frozenset(stem + ending for stem in stems for ending in endings)


_NUMBER = words("id, no, nr, num, number, code, key, ref")
_FIRM = words("company, firm, entity, enterprise, business, organisation, organization")
_CLIENT = words("customer, client, borrower, obligor, debtor, counterparty, supplier, vendor")

FIRM_NUMBERS = _joined(_FIRM | _CLIENT, _NUMBER) | words(
    "gvkey, stkcd, Kundennummer, Kundennr, Firmennummer, Debitorennummer, Lieferantennummer,"
    "code client, 证券代码, 股票代码, 公司代码, 企业代号, 客户编号, 회사코드"
)
FIRM_NAMES = (
    _joined(_FIRM | _CLIENT, words("name"))
    | words("company, firm, name, legal name, conm, conml, Firma, Firmenname, Unternehmen")
    | words("entreprise, société, raison sociale, empresa, razón social, azienda, ragione sociale")
    | words("bedrijfsnaam, 公司名称, 企业名称, 客户名称, 证券简称, 会社名, 회사명")
)
IDS = (
    FIRM_NUMBERS,
    FIRM_NAMES,
    _CLIENT | words("entity, Kunde, Lieferant, Kreditnehmer, fournisseur, proveedor, cliente"),
    words("lei, cik, duns, siren, ičo, nip, registration number, tax number, vat number, ticker"),
)
"""What identifies a firm, with the surest kind first."""

IDENTIFIERS = (
    _joined(_FIRM | _CLIENT, words("id"))
    | _joined(words("lei, cik, duns, registration, tax, vat, siren, siret"), _NUMBER - {"code"})
    | words("lei, cik, duns, siren, siret, ičo, nip, gvkey, permno, permco, cusip, stkcd, ein")
    | words("company number, company no, company registration number, reg no, kvk, kvk number")
    | words("Kundennummer, Kundennr, Firmennummer, Debitorennummer, Lieferantennummer")
    | words("Steuernummer, Handelsregisternummer, 证券代码, 股票代码, 客户编号")
)
"""Columns of firms that are text, however much they look like numbers."""

FILING_DATES = words(
    "filed, filed on, date filed, filing date, published, published on, date published,"
    "publication date, announcement date, Veröffentlichungsdatum, 公告日期, 披露日期"
)

DATES = (
    words("reporting date, report date, statement date, balance sheet date, period end, datadate")
    | words("period end date, period ending, year end, fiscal year end, as of, as of date, accper")
    | words("Stichtag, Bilanzstichtag, date de clôture, 统计截止日期, 报告期, 会计期间"),
    words("period, reporting period, Datum, fecha"),
    words("year, fiscal year, financial year, reporting year, fy, fyear, Jahr, Geschäftsjahr")
    | words("année, exercice, año, ejercicio, anno, jaar, rok, 年度, 年份, 会计年度, 사업연도"),
)

_FAILED = words("default, defaulted, failed, failure, bankrupt, bankruptcy, insolvent, insolvency")
OUTCOMES = (
    _FAILED
    | _joined(words("is, has, in, went"), _FAILED)
    | _joined(_FAILED, words("flag, indicator, label, y/n, yes/no, 0/1, 1/0, 1=yes, 1=yes 0=no"))
    | words("Ausfall, ausgefallen, Insolvenz, défaut, faillite, quiebra, 违约, 是否违约, 부도")
)

OF_EVENTS = {
    "type": words("event, event type, Ereignis"),
    "date": words("event date, date of event"),
}

ITEM_NAMES = words(
    "item, line item, item name, account, account name, metric, measure, variable, indicator,"
    "concept, Kennzahl, Posten, 科目, 项目, 指标, 계정명"
)
ITEM_VALUES = words("value, amount, Wert, Betrag, valeur, montant, valor, 金额, 数值, 당기금액")
"""The two columns of a long table."""

ITEMS = {
    "total_assets": words(
        "assets total, balance sheet total, Bilanzsumme, Summe Aktiva, total actif, total bilan,"
        "activo total, total activo, totale attivo, balanstotaal, aktywa razem, 资产总计, 总资产,"
        "资产总额, 資産合計, 자산총계"
    ),
    "total_liabilities": words(
        "liabilities total, Fremdkapital, Summe Verbindlichkeiten, 负债合计, 总负债, 负债总额,"
        "負債合計, 부채총계"
    ),
    "current_assets": words(
        "total current assets, assets current, Umlaufvermögen, actif circulant, activo corriente,"
        "aktywa obrotowe, 流动资产合计, 流动资产, 유동자산"
    ),
    "current_liabilities": words(
        "total current liabilities, liabilities current, short-term liabilities,"
        "kurzfristige Verbindlichkeiten, pasivo corriente, 流动负债合计, 流动负债, 유동부채"
    ),
    "equity": words(
        "total shareholders equity, total stockholders equity, Eigenkapital, capitaux propres,"
        "patrimonio neto, patrimonio netto, eigen vermogen, kapitał własny, 所有者权益合计,"
        "股东权益合计, 자본총계"
    ),
    "revenue": words(
        "revenues, total revenues, net revenue, sales revenue, total sales, annual revenue,"
        "annual sales, annual turnover, operating revenue, Umsatz, Umsatzerlöse,"
        "chiffre d'affaires, cifra de negocios, fatturato, omzet, 营业收入, 营业总收入, 売上高,"
        "매출액"
    ),
    "net_income": words(
        "profit after tax, net profit after tax, net earnings, profit for the year,"
        "net income (loss), Jahresüberschuss, Jahresergebnis, résultat net, resultado neto,"
        "utile netto, nettowinst, zysk netto, 净利润, 当期純利益, 당기순이익, 당기순이익(손실)"
    ),
    "ebit": words(
        "earnings before interest and taxes, earnings before interest and tax, Betriebsergebnis,"
        "résultat d'exploitation, 息税前利润, 営業利益, 영업이익"
    ),
    "retained_earnings": words(
        "retained profit, retained profits, cumulative retained profits, 未分配利润, 이익잉여금"
    ),
    "cash": words(
        "cash and cash equivalents, cash & cash equivalents, cash & equivalents, cash at bank,"
        "liquide Mittel, flüssige Mittel, disponibilités, 货币资金"
    ),
    "inventory": words("inventories, Vorräte, existencias, 存货, 재고자산"),
    "receivables": words("trade receivables, trade debtors, créances clients, 应收账款"),
    "payables": words("trade payables, trade creditors, dettes fournisseurs, 应付账款"),
    "cost_of_goods_sold": words("cogs, cost of sales, cost of revenue, 营业成本"),
    "interest_expense": words(
        "interest expenses, interest payable and similar charges, Zinsaufwand"
    ),
    "operating_cash_flow": words("cash flow from operations, cash from operations"),
    "working_capital": words("net working capital, net current assets"),
    "market_value": words("market capitalisation, market capitalization, market value of equity"),
}
COMPUSTAT = {
    "at": "total_assets",
    "lt": "total_liabilities",
    "teq": "equity",
    "sale": "revenue",
    "act": "current_assets",
    "lct": "current_liabilities",
    "ni": "net_income",
    "re": "retained_earnings",
    "che": "cash",
    "invt": "inventory",
    "xint": "interest_expense",
    "dltt": "long_term_debt",
    "oancf": "operating_cash_flow",
    "mkvalt": "market_value",
}
"""Its short names, which count only in a table with its `gvkey`."""

_EXPOSURE = words("ead, exposure at default, credit exposure, exposure amount")
LGD = words("loss given default")
OF_FIRMS = {"exposure": _EXPOSURE, "lgd": LGD}
OWED = _EXPOSURE | words(
    "exposure, balance, current balance, loan balance, principal balance, outstanding,"
    "outstanding balance, outstanding amount, outstanding principal, balance outstanding,"
    "amount outstanding, principal outstanding, drawn amount, Restschuld, encours, 贷款余额"
)
SPEND = words(
    "spend, annual spend, total spend, purchases, annual purchases, purchase volume,"
    "Einkaufsvolumen, 采购金额"
)
AMOUNTS = OWED | words("loan amount, principal")
OTHER_AMOUNTS = words(
    "guarantee amount, guaranteed amount, amount guaranteed, Betrag, Darlehensbetrag, montant,"
    "importe, importo, 金额, 贷款金额, 担保金额"
)
WEIGHTS = words("weight, weights, value")
"""The amount of an edge list that has no type of its own."""
STAKES = words("stake, ownership, shareholding, ownership share, Anteil, Beteiligung, 持股比例")

DOUBTFUL = {
    "total_assets": words("assets, Aktiva, actif"),
    "total_liabilities": words("liabilities, Verbindlichkeiten, pasivo total, total pasivo"),
    "revenue": words("total income"),
    "net_income": words("profit, earnings, pat, Gewinn"),
    "current_liabilities": words("current liabilities & provisions"),
    "industry": words("Branche, secteur, 行业"),
    "start": words("origination date, disbursement date, drawdown date, valid from, 担保起始日期"),
    "end": words("maturity, maturity date, expiry, expiry date, valid to, 担保终止日期"),
    "share": STAKES,
    "available": FILING_DATES,
}


def _party(listed: str) -> tuple[frozenset[str], ...]:
    """A party's headers, in the order in which they are preferred."""
    stems = words(listed)
    return stems, _joined(stems, _NUMBER), _joined(stems, words("name, 名称, 公司名称"))


_BORROWERS = "borrower, obligor, debtor, Kreditnehmer, Schuldner, emprunteur, 借款人"
PARTIES = {
    "lends_to": (
        _party("lender, creditor, bank, Kreditgeber, Gläubiger, prêteur, 贷款人"),
        _party(_BORROWERS),
    ),
    "supplies": (
        _party("supplier, vendor, seller, Lieferant, fournisseur, proveedor, 供应商"),
        _party("customer, buyer, client, Kunde, cliente, 客户"),
    ),
    "owns": (
        _party("owner, shareholder, parent, parent company, Muttergesellschaft, 母公司"),
        _party("subsidiary, owned, investee, Tochtergesellschaft, 子公司"),
    ),
    "guarantees": (
        _party("guarantor, Bürge, 担保方, 担保人"),
        _party(f"guaranteed party, {_BORROWERS}, 被担保方, 被担保人"),
    ),
}
"""Headers that say both who a relation's source and target are, and what type it is."""
ENDS = (
    _party("source, src, from, start node, Relationship.StartNode.Node"),
    _party("target, dst, to, end node, Relationship.EndNode.Node"),
)
RELATION_TYPES = words(
    "relation, relationship, relation type, relationship type, edge type,"
    "Relationship.RelationshipType"
)
