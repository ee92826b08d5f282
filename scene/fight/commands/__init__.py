"""What the artist can ask of a fight: volleys, notes on shots, guards, searches and breaks.

A command that changes the fight's settings then has it solved. update.py holds Update and Remove.
"""
