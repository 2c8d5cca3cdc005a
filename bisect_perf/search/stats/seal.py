"""No module outside this folder may import this one, so none can make a Proof."""


class Seal:
    pass
