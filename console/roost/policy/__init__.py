"""Owners' policies as the console and the command line show and change them.

rules       a policy: its settings as written, and the expressions that they expand to
scopes      whose policy is in force where; `applying` says what a change touches, and makes it
situation   a machine at this moment, and as it will be if nobody touches it
clauses     a rule taken apart, with live values; `explaining` puts that in plain words
replay      what a policy yields over the owners' recorded keys and load
"""
