"""Refluent's command-line tools."""
