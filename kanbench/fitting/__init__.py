"""Stages that take a network and return a better one."""
