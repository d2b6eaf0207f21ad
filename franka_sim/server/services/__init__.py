"""The HTTP service: the process that serves the control API, the spine, Desk and VR, and that runs the workers."""
