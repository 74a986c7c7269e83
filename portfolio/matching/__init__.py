"""Which names mean the same firm. Nothing here needs a service.

`spelling` takes a name apart, with the help of `forms`; `identifiers` does the same for numbers and
countries; `shortlist` finds the few rows of a register that are worth a look; `verdicts` judges one
pair; and `matcher` runs these steps and decides. `linking` applies all that to the ids of a load,
given what is `known` already, and `merging` joins the rows that then meet.
"""

from knockon.portfolio.matching.identifiers import firms_of
from knockon.portfolio.matching.matcher import MATCH, NEW, REVIEW, match

__all__ = ["MATCH", "NEW", "REVIEW", "firms_of", "match"]
