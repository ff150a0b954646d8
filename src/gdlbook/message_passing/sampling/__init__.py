"""Train on mini-batches cut from a large graph: exactly, by FastGCN or by PinSage."""
