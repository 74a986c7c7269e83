"""The stress rules, by the names that users choose them by."""

from dataclasses import fields
from typing import Any

from knockon.contagion.gaps import listed
from knockon.contagion.rules.contract import Rule
from knockon.contagion.rules.credit import (
    CreditRule,
    DebtRank,
    EisenbergNoe,
    Furfine,
    RogersVeraart,
)
from knockon.contagion.rules.supply import Supply
from knockon.portfolio.errors import InputError

RULES: dict[str, Any] = {
    rule.name: rule for rule in (EisenbergNoe, Furfine, RogersVeraart, DebtRank, Supply)
}


def rule_named(name: str, **settings: float | None) -> Rule:
    """The rule with these settings. A setting of None keeps its default."""
    if name not in RULES:
        raise InputError(f"There is no rule {name!r}. Choose one of {listed(RULES)}.")
    given = {setting: value for setting, value in settings.items() if value is not None}
    if foreign := sorted(given.keys() - set(setting_names(name))):
        raise InputError(
            f"--{foreign[0].replace('_', '-')} has no meaning under the rule {name}. Leave it out,"
            " or choose another --rule."
        )
    return RULES[name](**given)


def credit_rule_named(name: str, **settings: float | None) -> CreditRule:
    """Likewise, for the analyses that force defaults and so need a rule that values debts."""
    rule = rule_named(name, **settings)
    if not isinstance(rule, CreditRule):
        choices = [other for other, kind in RULES.items() if issubclass(kind, CreditRule)]
        raise InputError(f"The rule {name} values no debts. Choose one of {listed(choices)}.")
    return rule


def setting_names(name: str) -> list[str]:
    return [field.name for field in fields(RULES[name])]


def settings_of(rule: Rule) -> dict[str, Any]:
    """The rule's name and settings, for a summary."""
    return {"rule": rule.name, **vars(rule)}
