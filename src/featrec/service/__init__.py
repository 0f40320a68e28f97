"""The HTTP service and its explorer. `server.serve` runs them, and `export` reads out what they have stored."""
