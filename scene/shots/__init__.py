"""Things that fly: their paths, the search for impacts, and what marks one."""
