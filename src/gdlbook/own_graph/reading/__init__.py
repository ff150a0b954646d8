"""From the files that people have to a graph. :func:`~gdlbook.read_graph` is the way in."""
