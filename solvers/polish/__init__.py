"""Keep what an animator has made of a guard: the blocks that were polished, or baked into keys.

Such a block is held. On its frames the guard plays what it played before, whatever it now plans.
`performance` tells polish from a new performance, `holds` decides which frames are played again,
`tracks` mixes those with a new plan, and `thinning` fits few keys to a baked motion.

F is the number of frames, and times count from the first of them.
"""
