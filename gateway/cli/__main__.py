"""`python -m gateway.cli` is `tickpost`."""

from gateway.cli import main

main()
