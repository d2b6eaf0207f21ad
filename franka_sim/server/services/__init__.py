"""Work that is too slow for the tick, in a process of its own."""
