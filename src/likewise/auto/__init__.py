"""The default method: one model, taught in one loop. It never sees files or hidden labels."""
