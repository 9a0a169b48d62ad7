"""Turns a graph and input shapes into a plan. Needs no GL context."""
