"""Robot descriptions and the plant that simulates them."""
