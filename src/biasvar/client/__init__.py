"""The Python interface: a client for a server, and local runs without one."""
