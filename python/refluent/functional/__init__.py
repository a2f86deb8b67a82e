"""`grad`, `vmap` and their kin: how each is called, captured, and run when it cannot be compiled."""
