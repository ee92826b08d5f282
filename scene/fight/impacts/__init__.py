"""The sweep, which finds when and where shots strike. It only reads the scene."""
