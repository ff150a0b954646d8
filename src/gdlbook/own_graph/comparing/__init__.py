"""From a labelled graph to the method to use. :func:`~gdlbook.compare` is the way in."""
