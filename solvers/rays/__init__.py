"""Cast rays against triangles, with the trees and tests that narrow the search.

`raycast.cast` is the way in. It finds the `instances` whose bounds a ray meets, asks each `mesh`
for the few triangles that the ray could hit, and tests those exactly.
"""
