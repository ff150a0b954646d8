# Names that mean the same throughout the library. The API pages use these descriptions wherever a
# docstring gives none, so a docstring must describe a name that it uses in any other sense.
arguments:
  ax: The Matplotlib axes to draw on.
  bias: Whether to add a learned bias to the output.
  c: The ball has curvature :math:`-c`. A positive number, or a 0-d tensor that may be learned.
  device: The device on which to put the result.
  dropout: The probability with which dropout zeroes an entry during training.
  dtype: The floating-point type of the result.
  edge_index: >-
    The graph: a tensor of shape ``(2, arcs)`` with the sources above the targets, a
    :class:`~gdlbook.graph.Graph` or a PyG ``Data``.
  edge_weight: The weight of each arc, of shape ``(arcs,)``. By default the graph's own, or 1.
  epochs: The most passes to make over the training data.
  graph: >-
    A :class:`~gdlbook.graph.Graph`, a PyG ``Data``, or an ``edge_index`` of shape ``(2, arcs)``.
  hidden: The width of the hidden layers.
  in_channels: The number of input features.
  lr: The learning rate.
  out_channels: The number of output features.
  seed: The seed of the random draws. The same seed gives the same result.
  weight_decay: The strength of the penalty on large weights.
methods:
  reset_parameters: Start the parameters afresh, as in a new instance.
