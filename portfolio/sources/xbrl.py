"""The items of a statement, from the tags of US GAAP and IFRS."""

from collections.abc import Mapping
from math import isclose, isnan, nan

ASSETS = "Assets"

_FIRST_OF = {
    "total_assets": (ASSETS,),
    "total_liabilities": ("Liabilities",),
    "equity": (
        "StockholdersEquityIncludingPortionAttributableToNoncontrollingInterest",
        "PartnersCapitalIncludingPortionAttributableToNoncontrollingInterest",
        "LimitedLiabilityCompanyLlcMembersEquityIncludingPortionAttributableToNoncontrollingInterest",
        "Equity",
    ),
    "current_assets": ("AssetsCurrent", "CurrentAssets"),
    "current_liabilities": ("LiabilitiesCurrent", "CurrentLiabilities"),
    "long_term_debt": (
        *("LongTermDebtNoncurrent", "LongTermDebtAndCapitalLeaseObligations"),
        "LongtermBorrowings",
    ),
    "cash": ("CashAndCashEquivalentsAtCarryingValue", "CashAndCashEquivalents", "Cash"),
    "inventory": ("InventoryNet", "Inventories"),
    "receivables": (
        *("AccountsReceivableNetCurrent", "ReceivablesNetCurrent"),
        *("CurrentTradeReceivables", "TradeAndOtherCurrentReceivables"),
    ),
    "payables": (
        *("AccountsPayableCurrent", "AccountsPayableTradeCurrent"),
        *("TradeAndOtherCurrentPayablesToTradeSuppliers", "TradeAndOtherCurrentPayables"),
    ),
    "retained_earnings": ("RetainedEarningsAccumulatedDeficit", "RetainedEarnings"),
    "gross_profit": ("GrossProfit",),
    "ebit": ("OperatingIncomeLoss", "ProfitLossFromOperatingActivities"),
    "depreciation": (
        *("DepreciationDepletionAndAmortization", "DepreciationAndAmortization"),
        *("DepreciationAndAmortisationExpense", "AdjustmentsForDepreciationAndAmortisationExpense"),
        *("Depreciation", "DepreciationExpense"),
    ),
    "interest_expense": (
        *("InterestExpense", "InterestExpenseNonoperating", "InterestExpenseDebt"),
        "FinanceCosts",
    ),
    "net_income": ("ProfitLoss", "NetIncomeLoss"),
    "operating_cash_flow": (
        "NetCashProvidedByUsedInOperatingActivities",
        "NetCashProvidedByUsedInOperatingActivitiesContinuingOperations",
        "CashFlowsFromUsedInOperatingActivities",
    ),
}
"""Each item is the first of its tags that the filer uses."""

_REVENUE = (
    *("Revenues", "Revenue", "SalesRevenueNet", "RevenueFromContractsWithCustomers"),
    "RegulatedAndUnregulatedOperatingRevenue",
)
_CONTRACTS = (
    "RevenueFromContractWithCustomerExcludingAssessedTax",
    "RevenueFromContractWithCustomerIncludingAssessedTax",
)
_REVENUE_PARTS = ("SalesRevenueGoodsNet", "SalesRevenueServicesNet")
_COST = ("CostOfRevenue", "CostOfGoodsAndServicesSold", "CostOfSales")
_COST_PARTS = ("CostOfGoodsSold", "CostOfServices")
_OWNERS = (
    *("StockholdersEquity", "PartnersCapital", "MembersEquity"),
    "EquityAttributableToOwnersOfParent",
)
_MINORITY = (
    *("MinorityInterest", "NoncontrollingInterests"),
    "PartnersCapitalAttributableToNoncontrollingInterest",
)
_TEMPORARY = "TemporaryEquityCarryingAmountIncludingPortionAttributableToNoncontrollingInterests"
_TEMPORARY_PARTS = (
    "TemporaryEquityCarryingAmountAttributableToParent",
    "RedeemableNoncontrollingInterestEquityCarryingAmount",
)
_DEBT, _DEBT_DUE = "LongTermDebt", "LongTermDebtCurrent"
_OPERATIONS, _CASH_CHANGE = (
    "CashFlowsFromUsedInOperations",
    "IncreaseDecreaseInCashAndCashEquivalents",
)
_OTHER_CASH_FLOWS = (
    *("CashFlowsFromUsedInInvestingActivities", "CashFlowsFromUsedInFinancingActivities"),
    "EffectOfExchangeRateChangesOnCashAndCashEquivalents",
)
_SIGNED = (
    *("equity", "retained_earnings", "revenue", "gross_profit", "ebit", "net_income"),
    "operating_cash_flow",
)
"""The items that can be below zero. In any other, a minus is a slip in tagging."""

_GROUPS = (
    *(tags for item, tags in _FIRST_OF.items() if item not in ("equity", "long_term_debt")),
    (*_FIRST_OF["equity"], *_OWNERS),
    (*_FIRST_OF["long_term_debt"], _DEBT),
    (*_REVENUE, *_CONTRACTS, *_REVENUE_PARTS),
    (*_COST, *_COST_PARTS),
    (_TEMPORARY, *_TEMPORARY_PARTS),
    _MINORITY,
    *((tag,) for tag in (_DEBT_DUE, _OPERATIONS, _CASH_CHANGE, *_OTHER_CASH_FLOWS)),
)
ALTERNATIVES = {tag: frozenset(group) for group in _GROUPS for tag in group}
"""The tags that may give the same item as each."""
TAGS = ALTERNATIVES.keys()
ITEMS = (*_FIRST_OF, "revenue", "cost_of_goods_sold")


def items_of(tags: Mapping[str, float]) -> dict[str, float]:
    """Equity and profit include minority interests, as the assets include their part."""
    items = {item: _first(tags, *names) for item, names in _FIRST_OF.items()}
    items["cost_of_goods_sold"] = _cost(tags)
    items["revenue"] = _confirmed_revenue(tags) or max(_revenues(tags), default=nan)
    if isnan(items["equity"]):
        items["equity"] = _first(tags, *_OWNERS) + _first(tags, *_MINORITY, otherwise=0)
    if isnan(items["total_liabilities"]):
        temporary = tags.get(_TEMPORARY, sum(tags.get(tag, 0) for tag in _TEMPORARY_PARTS))
        items["total_liabilities"] = tags[ASSETS] - items["equity"] - temporary
    if isnan(items["long_term_debt"]):
        items["long_term_debt"] = tags.get(_DEBT, nan) - tags.get(_DEBT_DUE, 0)
    if isnan(items["operating_cash_flow"]):
        items["operating_cash_flow"] = _confirmed_operations(tags)
    return {
        item: value
        for item, value in items.items()
        if value >= 0 or (value < 0 and item in _SIGNED)
    }


def revenue_conflicts(tags: Mapping[str, float]) -> bool:
    return len(set(_revenues(tags))) > 1 and not _confirmed_revenue(tags)


def _revenues(tags: Mapping[str, float]) -> list[float]:
    """Any of these may be a fragment of the whole."""
    amounts = [*(tags.get(tag, nan) for tag in _REVENUE), _first(tags, *_CONTRACTS)]
    return [amount for amount in (*amounts, _sum(tags, _REVENUE_PARTS)) if not isnan(amount)]


def _confirmed_revenue(tags: Mapping[str, float]) -> float | None:
    """The amount that gross profit and its costs add up to."""
    implied = tags.get("GrossProfit", nan) + _cost(tags)
    return next((each for each in _revenues(tags) if isclose(each, implied, rel_tol=1e-3)), None)


def _confirmed_operations(tags: Mapping[str, float]) -> float:
    """The tag is for cash before interest and tax, but some use it for the total: it adds up."""
    rest = tags.get(_CASH_CHANGE, nan) - _sum(tags, _OTHER_CASH_FLOWS)
    return tags[_OPERATIONS] if isclose(tags.get(_OPERATIONS, nan), rest, rel_tol=1e-3) else nan


def _cost(tags: Mapping[str, float]) -> float:
    amounts = (*(tags.get(tag, nan) for tag in _COST), _sum(tags, _COST_PARTS))
    return max((amount for amount in amounts if not isnan(amount)), default=nan)


def _first(tags: Mapping[str, float], *names: str, otherwise: float = nan) -> float:
    return next((tags[name] for name in names if name in tags), otherwise)


def _sum(tags: Mapping[str, float], names: tuple[str, ...]) -> float:
    return sum(tags.get(name, 0) for name in names) if tags.keys() & names else nan
