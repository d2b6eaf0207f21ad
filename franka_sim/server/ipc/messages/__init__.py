"""Every message between our processes, by subject. They hold plain values, and import nothing that is slow to load."""
