"""Find when and where shots strike, and keep the list of impacts.

`groups`, `targets` and `rules` prepare what solvers/sweep takes, `search` runs it, and `found`
names its results. `settings` stores a search, and `records` stores the list.
"""
