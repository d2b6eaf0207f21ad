"""The scene as a MuJoCo model. It holds the state and answers questions of geometry, whichever engine steps it."""
