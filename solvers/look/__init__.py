"""The arrays behind what is drawn: the surfaces of shields and force fields, and hits' effects."""
