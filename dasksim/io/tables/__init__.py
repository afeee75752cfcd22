"""Tables of rows and columns, and the choice of their coordinates."""
