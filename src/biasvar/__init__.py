"""Split a model's error into noise, bias² and variance, and pick its setting."""
