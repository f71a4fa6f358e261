"""What the tests stand on: homes, a PostgreSQL server, and running gateways."""
