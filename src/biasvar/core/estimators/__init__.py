"""The estimators. `base` says what one is, and `registry` finds one by name."""
