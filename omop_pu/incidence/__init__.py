"""New cases in the time at risk: their dates, and the risks and rates that follow from them.

In a study with follow-up, the case model's "case" is a new case, whose onset lies in the time at
risk. Anybody else is a non-case, or an earlier case who was never at risk. `imputation` draws each
person's status and onset, and `measures` turns one such draw, or the codes, into risks and rates.
"""
