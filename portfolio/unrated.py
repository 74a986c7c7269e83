"""The grade of a firm that gets no PD, and the causes of it. Its exposure is totalled apart."""

UNRATED = "unrated"
"""The grade, and the name of the column that holds the cause."""

NO_EVIDENCE = "nothing that the model reads is known of it"
FEW_FIGURES = "it gives far fewer figures than the firms that the model learned from"
UNLIKE_FIGURES = "its figures lie far outside those that the model learned from"
UNLIKE_RELATIONS = "it has no figures, and its relations are unlike those the model learned from"
"""Each completes "It is unrated because ...". A firm is given the first that holds."""

PERSON = "it is a person, and the reference model rates only firms"
FINANCIAL = "it is a bank, an insurer or another financial firm, which ratios for others misread"
FEW_ITEMS = "it gives too few of the standard items of a balance sheet and an income statement"
IMPOSSIBLE_ITEMS = "its liabilities are negative, or its current assets exceed its total assets"
"""The same for the reference model."""
