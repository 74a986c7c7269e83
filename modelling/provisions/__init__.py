"""Expected credit loss under IFRS 9, for each facility and over its life.

`policy` holds what the user sets, `assumptions` fills what a tape lacks, `curves` gives PDs by
year, `losses` runs the cash flows, `staging` says which loss is booked, and `movement` explains
the change since an earlier run. `provide` runs them in turn.
"""
