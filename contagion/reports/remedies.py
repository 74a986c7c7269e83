"""What the remedies found, in sentences that their summaries carry to the terminal and the page."""

from knockon.contagion.reports.wording import Summary, money

ESTIMATED = (
    "The loans behind these figures are estimates, not facts. The range spans the networks that"
    " were drawn, and the true network can lie outside it."
)


def of_reverse(summary: Summary) -> list[str]:
    target, struck, measure = summary["target"], summary["struck"], summary["measure"]
    match summary["verdict"]:
        case "found":
            said = (
                f"{target} fails once {struck} loses {100 * summary['share']:.7g}% of its"
                f" {measure}, which is {money(summary['direct_loss'])} in all."
            )
        case "any loss":
            said = f"{target} fails as soon as {struck} loses anything at all."
        case "outright failure":
            return [
                f"No known loss of {measure} is enough, but {target} fails if {struck} defaults"
                " outright."
            ]
        case _:
            return [
                f"Unreachable: {target} survives the largest shock to {struck}, with equity of"
                f" {money(summary['target_equity'])}."
            ]
    also = f"It also fails if {struck} defaults outright, with no other loss."
    return [said, *[also] * bool(summary["felled_by_failure"])]


def of_support(summary: Summary) -> list[str]:
    whom = {"creditors": "all creditors", "network": "the portfolio's firms", "lenders": "lenders"}
    count = summary["recipients"]
    plan = (
        f"Giving {money(summary['spent'])} of {money(summary['budget'])} to {count:,}"
        f" firm{'s' * (count != 1)} saves {whom[summary['protect']]} {money(summary['saved'])},"
        " as a second stress test confirms."
        if count
        else f"No support was found that saves {whom[summary['protect']]} anything."
    )
    if summary["optimal"]:
        return [plan, f"The {summary['method']} found this, and no other plan saves more."]
    most = summary["most_saved"]
    bound = "" if most is None else f" None saves more than {money(most)}."
    return [plan, f"This comes from a heuristic, so a better plan may exist.{bound}"]


def of_mitigation(summary: Summary) -> list[str]:
    lender, borrower, guarantor = summary["lender"], summary["borrower"], summary["guarantor"]
    own, everybody, *_ = summary["totals"]
    part = f"{money(summary['amount'])} of the {money(summary['exposure'])} that {borrower} owes"
    return [
        f"{guarantor} guarantees {part} {lender}."
        if guarantor
        else f"{lender} sells {part} it, at face value, to somebody outside who bears any loss.",
        f"{f'If {borrower} fails' if summary['borrower_fails'] else 'Under the shock'}, {lender}"
        f" loses {money(own['after'])} to others instead of {money(own['before'])}, and all the"
        f" portfolio's firms {money(everybody['after'])} instead of {money(everybody['before'])}.",
    ]


def of_reconstruction(summary: Summary) -> list[str]:
    loss, *_ = summary["ranges"]
    low, high, worst = (money(loss[level]) for level in ("low", "high", "worst"))
    span = low if low == high else f"between {low} and {high}"
    said = [
        f"In nine of ten networks, the knock-on loss is {span}. In the worst, it is {worst}.",
        f"Each of the {summary['networks']:,} networks has {summary['fewest_loans']:,} to"
        f" {summary['most_loans']:,} estimated loans, for {money(summary['estimated_amount'])} in"
        f" all. Loans on record: {summary['known_loans']:,}.",
    ]
    for side in ("lent", "borrowed"):
        if outside := summary[f"{side}_outside"]:
            said.append(f"A further {money(outside)} is taken to be {side} outside these banks.")
    if loss["max_entropy"] is None:
        said.append("Maximum entropy is left out: with so many banks, it has too many loans.")
    return [*said, ESTIMATED]
