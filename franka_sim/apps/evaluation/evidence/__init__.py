"""What is kept of a failed run, and the page that shows it."""
