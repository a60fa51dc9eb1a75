"""Arrays in, numbers out: the statistics, with no server, queue or database."""
