"""Writing files for other programs: glTF and FBX for game engines, and cue sheets for sound.

`commands.export_job` picks the objects and the `clips`, and plays those to take `samples`. It adds
plain `bolts` and `props` for what nodes draw. `write` then runs Blender's exporter on `stand_ins`
that replay the samples, and adds the `hits` as data.
"""
