"""Names the tool that is being missed.

`feature` follows a turn through its events. `running` carries out one audit: `plan` ranks, and `decision` joins that
with the judge's verdict. `delivery` turns advice into findings and a hint.
"""
