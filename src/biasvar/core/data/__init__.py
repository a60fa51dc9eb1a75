"""The three kinds of data, as the methods need them."""
