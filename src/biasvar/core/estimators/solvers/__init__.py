"""The numerical methods behind the linear, spline and kernel estimators."""
