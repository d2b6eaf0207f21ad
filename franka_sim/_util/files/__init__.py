"""Users' files: reading text and tables as people save them, and writing results without a loss."""
