"""What a shot of a volley is for. A volley's list stores these numbers."""

AT_A_SHIELD, AT_THE_BODY, A_MISS, BY_HAND = range(4)
