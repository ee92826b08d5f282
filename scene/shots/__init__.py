"""Things that fly. They are gathered into paths, searched for impacts, and outputs are written."""
