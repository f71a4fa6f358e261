"""The program: store, delivery, agent, commands and front ends. These modules are internal."""
