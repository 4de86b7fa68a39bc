"""The benchmark, and the tests that bound what the provider asks of a server."""
