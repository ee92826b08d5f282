"""Guard: from the shots that would reach the body, to the shields' moves."""
