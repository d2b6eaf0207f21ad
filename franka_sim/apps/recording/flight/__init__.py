"""Flight recordings in MCAP: their format, their reader and their writer."""
