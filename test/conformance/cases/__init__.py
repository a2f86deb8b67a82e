"""The cases, one topic to a module. `conformance.spec` says how to write one."""
