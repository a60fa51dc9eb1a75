"""The methods that resample. Each says only which training sets to draw."""
