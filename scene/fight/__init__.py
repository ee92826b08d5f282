"""The scene's one fight: its volleys, searches and guards, and the impacts that come of them.

`commands` change the `settings`, and `solve` works all else out from those, in one order. It reads
the scene through `sampling`, aims each `volley`, plans each `guard`, and finds the `impacts` of the
volleys and of the artist's own `projectiles`. `commit` then writes the `outputs`.

`record` remembers the last solve, `freshness` tells whether the scene has changed since, and
`reports` says what came of it.
"""
