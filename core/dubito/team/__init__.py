"""A team’s server, and the session of a laptop that has joined it."""
