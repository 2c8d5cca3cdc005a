"""Sensors, cooldown and the machine's description."""
