"""Pure functions of stored laps and results: the figures, the rule for "differs", the gate."""
