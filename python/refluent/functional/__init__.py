"""`grad`, `vmap` and their kin: how each is called and captured, and its fallback."""
