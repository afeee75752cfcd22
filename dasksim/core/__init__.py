"""What everything else is written in: point sets, blocks, sources and settings."""
