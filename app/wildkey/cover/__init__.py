"""Percent cover of a plot, learned from labelled points."""
