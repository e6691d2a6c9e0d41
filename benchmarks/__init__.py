"""Every measured figure in the manual. `python -m benchmarks --help` says how to renew them."""
