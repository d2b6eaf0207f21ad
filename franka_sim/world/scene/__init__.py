"""What to simulate: the rigs, scene files, and the layout that a seed draws."""
