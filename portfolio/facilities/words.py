"""What loan tapes call a facility's terms. Of several columns, the first that is listed counts."""

BULLET, LINEAR, ANNUITY, REVOLVING = WAYS = ("bullet", "linear", "annuity", "revolving")
AMORTISING = "amortising"
"""A tape's word that does not say whether the loan is linear or an annuity."""


def _listed(names: str) -> tuple[str, ...]:
    return tuple(names.split())


MONEY = {
    "undrawn": _listed(
        "undrawn undrawn_amount undrawn_balance undrawn_commitment undrawn_limit unused_limit "
        "unused_commitment unutilised unutilized unutilised_amount unutilized_amount "
        "unfunded_commitment"
    ),
    "limit": _listed(
        "limit credit_limit facility_limit approved_limit commitment committed_amount "
        "commitment_amount total_commitment kreditlimit"
    ),
    "collateral": _listed(
        "collateral collateral_value collateral_amount value_of_collateral security_value "
        "sicherheitenwert"
    ),
}
SHARES = {
    "rate": _listed(
        "rate eir effective_interest_rate effective_rate effektivzins interest_rate int_rate "
        "annual_interest_rate current_interest_rate annual_rate all_in_rate coupon coupon_rate "
        "apr zinssatz taux tasa 利率 年利率"
    ),
    "origination_pd": _listed(
        "origination_pd pd_at_origination pd_origination orig_pd original_pd initial_pd "
        "pd_at_initial_recognition"
    ),
}
"""These come as fractions or as percentages."""
FLAGS = {
    "forborne": _listed("forborne forbearance forbearance_flag restructured restructured_flag"),
    "watch_list": _listed("watch_list watch_list_flag on_watch_list"),
}
COLUMNS = {
    "maturity": _listed(
        "maturity maturity_date final_maturity final_maturity_date contractual_maturity "
        "legal_maturity date_of_maturity expiry expiry_date expiration_date endfälligkeit "
        "laufzeitende échéance vencimiento 到期日"
    ),
    **SHARES,
    **MONEY,
    "days_past_due": _listed(
        "days_past_due dpd past_due_days days_overdue overdue_days days_in_arrears arrears_days "
        "days_delinquent delinquency_days days_late verzugstage 逾期天数"
    ),
    "repayment": _listed(
        "repayment repayment_type repayment_method repayment_profile repayment_schedule "
        "amortisation amortization amortisation_type amortization_type tilgungsart 还款方式"
    ),
    "payments_a_year": _listed(
        "payments_a_year payments_per_year payment_frequency repayment_frequency "
        "instalment_frequency installment_frequency"
    ),
    **FLAGS,
}

REPAYMENT = {
    BULLET: _listed(
        "bullet bullet_repayment interest_only at_maturity lump_sum non_amortising non_amortizing "
        "in_fine endfällig 到期一次还本"
    ),
    LINEAR: _listed(
        "linear straight_line equal_principal constant_principal fixed_principal serial "
        "ratentilgung 等额本金"
    ),
    ANNUITY: _listed(
        "annuity french level_payment equal_payments equal_instalments equal_installments emi "
        "annuität 等额本息"
    ),
    REVOLVING: _listed(
        "revolving revolver revolving_credit revolving_credit_facility rcf overdraft credit_line "
        "line_of_credit kontokorrent"
    ),
    AMORTISING: _listed(
        "amortising amortizing amortised amortized instalment installment instalments installments"
    ),
}
FREQUENCIES = {
    1: _listed("yearly annual annually"),
    2: _listed("half_yearly semi_annual semi_annually"),
    4: _listed("quarterly"),
    12: _listed("monthly"),
}
ANSWERS = {1: _listed("yes y true ja oui 是"), 0: _listed("no n false nein non 否")}
