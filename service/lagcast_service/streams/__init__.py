"""One process's view of the streams: the write path, and windows and models kept current."""
