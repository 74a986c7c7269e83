"""The grade of a firm that gets no PD, and the causes of it. Its exposure is totalled apart."""

UNRATED = "unrated"
"""The grade, and the name of the column that holds the cause."""

NO_EVIDENCE = "nothing that the model reads is known of it"
FEW_FIGURES = "it gives far fewer figures than the firms that the model learned from"
UNLIKE_FIGURES = "its figures lie far outside those that the model learned from"
UNLIKE_RELATIONS = "it has no figures, and its relations are unlike those the model learned from"
"""Each completes "It is unrated because ...". A firm is given the first that holds."""
