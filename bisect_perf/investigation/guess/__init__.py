"""Proposing commits by the profile, by undos and by rewinding. It never names one."""
