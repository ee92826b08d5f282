"""How a character is to meet a shot. A volley's list stores these numbers."""

AUTO, LEFT_HAND, RIGHT_HAND, BOTH_HANDS, DODGE, TAKE = range(6)

HAND_SIDES = {LEFT_HAND: 1, RIGHT_HAND: -1}
"""The side of the arm that each of these names."""
EVASIONS = (DODGE, TAKE)
"""Those in which no shield meets the shot."""
