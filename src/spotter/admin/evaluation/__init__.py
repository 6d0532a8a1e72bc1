"""Labelled cases, and the figures that `spotter eval` makes of them."""
