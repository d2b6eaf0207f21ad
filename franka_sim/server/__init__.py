"""The server: joins the robots to their world, and serves them over FCI and HTTP."""
