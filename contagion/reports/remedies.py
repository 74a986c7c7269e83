"""What the remedies found, in sentences that their summaries carry to the terminal and the page."""

from knockon.contagion.reconstruction.totals import UNPLACED
from knockon.contagion.reports.wording import Summary, money

ESTIMATED = (
    "The loans behind these figures are estimates, not facts, and the true loss often lies outside"
    " the range. In a test on a public network, such ranges missed about one true loss in three."
)


def of_reverse(summary: Summary) -> list[str]:
    target, struck, measure = summary["target"], summary["struck"], summary["measure"]
    defaults = f"{struck}{f' but {target}' * summary['target_struck']} defaults outright"
    match summary["verdict"]:
        case "found":
            said = (
                f"{target} fails once {struck} loses {100 * summary['share']:.7g}% of its"
                f" {measure}, which is {money(summary['direct_loss'])} in all."
            )
        case "any loss":
            said = f"{target} fails as soon as {struck} loses anything at all."
        case "outright failure":
            besides = "" if summary["felled_by_failure"] else " on top of that"
            return [
                f"No known loss of {measure} is enough, but {target} fails if {defaults}{besides}.",
                *_on_record(summary),
            ]
        case _:
            return [
                f"Unreachable: {target} survives the largest shock to {struck}, with equity of"
                f" {money(summary['target_equity'])}.",
                *_on_record(summary),
            ]
    also = f"It also fails if {defaults}, with no other loss."
    left_out = (
        f"That leaves out {_firms(summary['left_out'])} with no known {measure}, whose losses"
        " could make a smaller share enough."
    )
    return [
        said,
        *[left_out] * bool(summary["left_out"]),
        *[also] * bool(summary["felled_by_failure"]),
        *_on_record(summary),
    ]


def of_support(summary: Summary) -> list[str]:
    whom = {"creditors": "all creditors", "network": "the portfolio's firms", "lenders": "lenders"}
    count, most = summary["recipients"], summary["most_saved"]
    said = [
        f"Giving {money(summary['spent'])} of {money(summary['budget'])} to {_firms(count)} saves"
        f" {whom[summary['protect']]} {money(summary['saved'])}, as a second stress test confirms."
        if count
        else f"No support was found that saves {whom[summary['protect']]} anything."
    ]
    if summary["optimal"]:
        said.append(f"The {summary['method']} found this, and no other plan saves more.")
    else:
        bound = "" if most is None else f" None saves more than {money(most)}."
        said.append(f"This comes from a heuristic, so a better plan may exist.{bound}")
    if summary["ineligible"]:
        said.append(
            f"No plan may help the {_firms(summary['ineligible'])} that had failed before, or that"
            " the shock says `fails`."
        )
    if count:
        said.append("A loss that is passed on counts again at each creditor that it reaches.")
    return [*said, *_of_change(summary)]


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
        *_of_change(summary),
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
    if summary["known_loans"]:
        said.append("A loan on record is taken to be all that its lender has lent to that bank.")
    return [*said, ESTIMATED]


def _of_change(summary: Summary) -> list[str]:
    said = []
    for key, verb in {"rescued": "rescues", "brought_down": "brings down"}.items():
        count, examples = summary[key]["entities"], summary[key]["examples"]
        if count:
            more = f" and {count - len(examples):,} more" * (count > len(examples))
            said.append(f"It {verb} {', '.join(examples)}{more}.")
    if spared := summary["earlier_loss_spared"]:
        said.append(f"The saving includes {money(spared)} that earlier failures had already cost.")
    return [*said, *_on_record(summary)]


def _on_record(summary: Summary) -> list[str]:
    partial = any(gap["gap"] == UNPLACED for gap in summary["gaps"])
    return [
        "This counts only the loans on record. The banks' totals show more, so the true answer may"
        " be very different."
    ] * partial


def _firms(count: int) -> str:
    return f"{count:,} firm{'s' * (count != 1)}"
