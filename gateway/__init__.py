"""The program: store, delivery, agent, commands and front ends. These modules are internal."""

VERSION = "0.1.0"
