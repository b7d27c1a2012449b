"""Classify a search that did not end at a regular maximum. `classify.RULES` lists the rules in order."""
