"""What the browser viewer draws over the scenery."""
