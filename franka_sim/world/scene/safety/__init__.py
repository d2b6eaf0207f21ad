"""A scene's `[safety]` table, and the kinds of rule that it may hold."""
