"""Guard: from the shots that would reach the body, to the moves that meet them."""
