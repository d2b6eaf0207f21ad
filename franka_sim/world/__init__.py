"""The world around the robots: physics, scenes and sensors."""
