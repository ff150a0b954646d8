"""Draw new graphs like some examples, and measure the likeness."""
