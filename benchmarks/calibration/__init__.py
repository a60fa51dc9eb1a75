"""The calibration benchmark."""
