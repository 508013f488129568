"""Change between the visits to a plot."""
