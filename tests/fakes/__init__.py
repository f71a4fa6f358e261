"""Loopback stand-ins for the services that Tickpost talks to."""
