"""The plant: the simulated mechanics of the robots and the scene, on either physics engine."""
